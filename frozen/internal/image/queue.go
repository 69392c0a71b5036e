package image

import (
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A look into a large table waits for memory. So a small string or node waits in a queue while its
// place in the table is fetched, and those waits overlap. The slot that is to refer to it is filled
// when it leaves the queue, and at the latest before anything reads that slot.
type queue [32]queuedPart

type queuedPart struct {
	slot    uintptr // in the stage, or in a map's rows
	via     *layout.Op
	table   *table
	hash    uint64
	content [mostQueuedBytes]byte
}

const mostQueuedBytes = 96

// LargeTable is the count from which a table's parts are queued. It is a variable so that tests can
// reach that path quickly.
var LargeTable uintptr = 1 << 12

func (b *Builder) shouldQueue(in Destination, t *table) bool {
	return t.count >= LargeTable && t.size <= mostQueuedBytes && in != Ordinary && b.queued-b.dequeued < len(b.queue)
}

func (q *queue) at(number int) *queuedPart { return &q[uint(number)%uint(len(q))] }

// enqueue copies content.
func (b *Builder) enqueue(slot unsafe.Pointer, via *layout.Op, t *table, hash uint64, content []byte) {
	xunsafe.PrefetchPair(uintptr(unsafe.Pointer(t.at(uintptr(shorten(hash))))))
	if b.queue == nil {
		b.queue = new(queue)
	}
	p := b.queue.at(b.queued)
	p.slot, p.via, p.table, p.hash = uintptr(slot), via, t, hash
	copy(p.content[:], content)
	b.queued++
}

// shortenQueue resolves the parts that have waited long enough. It stops at a node that is older than
// the one being built. That would be placed above it, and leave a hole if it were then taken back.
func (b *Builder) shortenQueue() {
	for ; b.queued-b.dequeued > len(b.queue)/4; b.dequeued++ {
		p := b.queue.at(b.dequeued)
		if p.table.layout != nil && b.dequeued < b.queuedAtOpening {
			return
		}
		b.resolve(p)
	}
}

// resolveSince empties the queue of the parts that have joined it since then.
func (b *Builder) resolveSince(then progress) {
	if b.queued > then.queued {
		b.resolveFrom(max(then.queued, b.dequeued))
	}
}

func (b *Builder) resolveFrom(first int) {
	for number := first; number < b.queued; number++ {
		b.resolve(b.queue.at(number))
	}
	b.queued = first
}

func (b *Builder) resolve(p *queuedPart) {
	t := p.table
	content, slot := p.content[:t.size], (*uintptr)(xunsafe.Pointer(p.slot))
	if t.layout == nil {
		*slot = uintptr(b.findOrAddText(p.via, t, p.hash, content))
	} else if found := t.findBytes(p.hash, content); found != nil {
		*slot = uintptr(b.merge(found, padded(t.size)))
	} else {
		var n Node
		n.In, n.size = ReadOnly, t.size
		n.chunk, n.At = b.take(readOnlyArea, padded(t.size))
		copy(xunsafe.BytesOf(n.At, t.size), content)
		t.add(p.hash, uintptr(n.At))
		b.place(&n, p.via, t.layout)
		*slot = uintptr(n.At)
	}
}
