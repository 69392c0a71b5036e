package image

import (
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options say what a [Builder] makes.
type Options struct {
	Name   string
	Budget *memyard.Budget
	Debug  memyard.Debug

	// WhyOrdinary, if set, puts everything in ordinary memory.
	WhyOrdinary string

	// IsRehearsal has every node recorded, and none merged.
	IsRehearsal bool

	Tally *Tally // filled in, if it is set
}

// A Builder makes one value. A node is made by New, filled, given its references by Link, Keep
// and SetText, and ended by FinishInto or FinishShared. Then Seal ends the whole, and Release the builder.
type Builder struct {
	Options
	placement *Placement

	// Guard, while it is set, says why new nodes are ordinary whatever their types.
	Guard string

	// Records are the nodes of a rehearsal, and the writable ones in a checking mode.
	Records []Record

	stage    stage
	index    *index // nil until it is needed
	text     text
	rows     rows
	queue    *queue // nil until it is needed
	dequeued int    // the number of the oldest part in the queue
	progress

	patches    []patch
	rehashes   []rehash
	later      []func()
	kept       []unsafe.Pointer
	recentKept *[64]unsafe.Pointer
	pointsOut  bool

	original, staged, ordinary uint64 // bytes: without merging; in the stage; in ordinary nodes
	nextCheck                  uint64
	outermost                  unsafe.Pointer // the first ordinary node
	holdings                   *holdings
	isChecked                  bool
}

// A progress is counts by which a node can tell what was done for its children.
type progress struct {
	singles int // nodes that equal no other, because only their parents have their addresses
	queued  int // the number that the next part in the queue gets

	queuedAtOpening int // of the innermost node that is not finished
}

// A patch is a pointer of an ordinary node, which stays nil until its target has left the stage.
type patch struct {
	slot   *unsafe.Pointer
	target uintptr
}

// A Record is one node.
type Record struct {
	Start, Size uintptr
	Layout      *layout.Layout
	Via         *layout.Op
	Intended    Destination    // even where all is ordinary
	object      unsafe.Pointer // keeps an ordinary node alive
}

// Init makes b ready. placement may be nil if everything is ordinary.
func (b *Builder) Init(o Options, placement *Placement) {
	*b = Builder{Options: o, placement: placement}
	if o.WhyOrdinary == "" {
		b.isChecked, b.recentKept = checksAll(o.Debug), new([64]unsafe.Pointer)
		if !vmem.CanMakeReadOnly { // a stray store would hide a pointer from the collector
			b.WhyOrdinary = BecauseUnprotected
		}
	}
}

// Release gives back the scratch memory, and the charge of a value that was not sealed.
func (b *Builder) Release() {
	b.stage.release()
	b.rows.release()
	b.releaseIndex()
	b.holdings.abandon()
}

func (b *Builder) releaseIndex() {
	if b.index != nil {
		b.index.release()
		b.index = nil
	}
}

func (b *Builder) tableOf(l *layout.Layout, size uintptr) *table {
	if b.index == nil {
		b.index = newIndex()
	}
	return b.index.tableOf(l, size)
}

// DestinationOf returns where New would put a node now.
func (b *Builder) DestinationOf(l *layout.Layout) Destination {
	if b.WhyOrdinary != "" {
		return Ordinary
	}
	return b.intendedFor(l)
}

func (b *Builder) intendedFor(l *layout.Layout) Destination {
	if b.Guard != "" {
		return Ordinary
	}
	return b.placement.destinationOf(l)
}

// A Ref is where a node lies.
type Ref struct {
	At unsafe.Pointer
	In Destination
}

// A Node is values that are being built.
type Node struct {
	Ref
	size   uintptr
	chunk  *chunk
	before progress
}

// nothing is where empty slices and values without a size point. A pointer just past
// an object would keep the next one alive.
var nothing uint64

// Nothing returns an address for what has no size. It may be stored anywhere as it is.
func Nothing() unsafe.Pointer { return unsafe.Pointer(&nothing) }

// New gives n size > 0 zero bytes for values of l. Returning a Node would copy it through
// memory, which has to wait for the last store into a table to reach the cache.
func (b *Builder) New(n *Node, l *layout.Layout, size uintptr) {
	b.shortenQueue()
	n.In, n.size, n.before = b.DestinationOf(l), size, b.progress
	b.queuedAtOpening = b.queued
	if n.In == Ordinary {
		n.At = b.newOrdinary(l, size)
	} else {
		n.chunk, n.At = b.take(int(n.In), padded(size))
	}
}

func (b *Builder) take(area int, size uintptr) (*chunk, unsafe.Pointer) {
	if b.staged += uint64(size); b.size() > b.nextCheck {
		b.checkRoom(0)
	}
	c, address := b.stage.take(area, size)
	return c, xunsafe.Pointer(address)
}

func (b *Builder) newOrdinary(l *layout.Layout, size uintptr) (p unsafe.Pointer) {
	b.addOrdinary(uint64(padded(size)))
	switch count := int(size / l.Size); {
	case !l.HasPointers:
		p = unsafe.Pointer(&make([]uint64, b.sizeFor(size)/8)[0])
	case count == 1:
		p = reflect.New(l.Type).UnsafePointer()
	default:
		p = reflect.MakeSlice(l.SliceType, count, count).UnsafePointer()
	}
	if b.outermost == nil {
		b.outermost = p
	}
	return p
}

// sizeFor keeps an object that a charge may end with out of the blocks that the runtime
// shares among tiny objects. There it could live as long as a stranger does.
func (b *Builder) sizeFor(size uintptr) uintptr {
	if b.Budget != nil && b.outermost == nil {
		return max(padded(size), 16)
	}
	return padded(size)
}

func (b *Builder) addOrdinary(size uint64) {
	if b.ordinary += size; b.size() > b.nextCheck {
		b.checkRoom(size)
	}
}

func (b *Builder) size() uint64 { return b.staged + b.ordinary + b.text.size }

// checkRoom ends a walk that is bound to be refused, before the Go heap grows by so many
// bytes. The runtime would end the process if the OS refused it.
func (b *Builder) checkRoom(more uint64) {
	const step = 16 << 20
	b.nextCheck = b.size() + step
	if b.Budget != nil {
		limit := uint64(b.Budget.Limit())
		if b.nextCheck = min(b.nextCheck, limit); b.size() > limit {
			b.charge(b.size())
		}
	}
	if b.size() > step {
		if err := vmem.CheckGoSize(int(min(max(more, vmem.LeastCheckedGoSize), math.MaxInt))); err != nil {
			layout.Fail(account.Refused(err))
		}
	}
}

// A Sharing says who may refer to a node.
type Sharing uint8

// The kinds of sharing.
const (
	Mergeable Sharing = iota // one reference, which may as well lead to an equal node
	Single                   // one reference, which must lead to this node
	Shared                   // several references
)

// SharingOf returns the sharing of values that only one op's reference leads to. mergesPointers
// allows for those that a program might tell apart by their address.
func SharingOf(via *layout.Op, l *layout.Layout, mergesPointers bool) Sharing {
	if via.IsToldByAddress && mergesPointers && l.Writes <= layout.WritesSizes || !via.IsToldByAddress && l.Writes == layout.WritesNothing {
		return Mergeable
	}
	return Single
}

// FinishShared ends a node of values of l that has several references. It may be filled afterwards.
func (b *Builder) FinishShared(n *Node, via *layout.Op, l *layout.Layout) Ref {
	b.original += uint64(padded(n.size))
	b.settle(n.In, n.before, Shared)
	b.place(n, via, l)
	return n.Ref
}

// FinishInto ends a node that has one reference, and links it or its equal to slot. One that is Single
// may be filled afterwards.
func (b *Builder) FinishInto(in Destination, slot unsafe.Pointer, n *Node, via *layout.Op, l *layout.Layout, sharing Sharing) {
	size := padded(n.size)
	if b.original += uint64(size); b.settle(n.In, n.before, sharing) {
		b.resolveSince(n.before)
		t, content := b.tableOf(l, n.size), xunsafe.UncheckedBytesAt(uintptr(n.At), int(n.size))
		hash := equal.Hash(content)
		if n.In == ReadOnly && b.shouldQueue(in, t) && n.chunk.isOnTop(uintptr(n.At), size) {
			b.enqueue(slot, via, t, hash, content)
			b.takeBack(n)
			return
		}
		if found := t.findBytes(hash, content); found != nil {
			b.takeBack(n)
			b.Link(in, slot, Ref{b.merge(found, size), n.In})
			return
		}
		t.add(hash, uintptr(n.At))
	}
	b.place(n, via, l)
	b.Link(in, slot, n.Ref)
}

// place leaves a node where it is.
func (b *Builder) place(n *Node, via *layout.Op, l *layout.Layout) {
	if n.In != Ordinary && l.HasPointers {
		n.chunk.markPointers(l, uintptr(n.At), int(n.size/l.Size))
	}
	b.note(n.Ref, via, l, n.size)
}

func (b *Builder) takeBack(n *Node) {
	n.chunk.takeBack(uintptr(n.At), padded(n.size))
	b.staged -= uint64(padded(n.size))
}

// merge returns a node of the index, which now stands for one more.
func (b *Builder) merge(found *slot, size uintptr) unsafe.Pointer {
	if found.high&markedBit == 0 {
		found.high |= markedBit
		b.stage.markMerged(found.address(), size)
	}
	return xunsafe.Pointer(found.address())
}

// settle reports whether an equal of a node is worth looking for. It is not if the node has a child
// that cannot be merged, since no other node has that child's address.
func (b *Builder) settle(in Destination, before progress, sharing Sharing) (mayMerge bool) {
	b.queuedAtOpening = before.queuedAtOpening
	switch {
	case sharing == Shared:
		b.singles = before.singles
	case sharing == Single, in == Ordinary, b.singles != before.singles, b.IsRehearsal:
		b.singles++
	default:
		return true
	}
	return false
}

// note records a node that stays.
func (b *Builder) note(r Ref, via *layout.Op, l *layout.Layout, size uintptr) {
	if b.Tally != nil {
		b.Tally.add(via, b.whyOrdinary(r, l), uint64(padded(size)))
	}
	if b.IsRehearsal || b.isChecked && r.In == Writable {
		record := Record{Start: uintptr(r.At), Size: size, Layout: l, Via: via, Intended: b.intendedFor(l)}
		if r.In == Ordinary {
			record.object = r.At
		}
		b.Records = append(b.Records, record)
	}
}

func (b *Builder) whyOrdinary(r Ref, l *layout.Layout) string {
	switch {
	case r.In != Ordinary || b.WhyOrdinary != "":
		return ""
	case b.Guard != "":
		return b.Guard
	}
	return b.placement.whyExcluded(l)
}

// Link stores the address of a node, or of a part of one, in a slot of another.
func (b *Builder) Link(in Destination, slot unsafe.Pointer, to Ref) {
	switch {
	case in != Ordinary: // the collector never looks here, so no write barrier is needed
		*(*uintptr)(slot) = uintptr(to.At)
		b.pointsOut = b.pointsOut || to.In == Ordinary
		if to.In == Ordinary {
			b.Hold(to.At)
		}
	case to.In == Ordinary:
		*(*unsafe.Pointer)(slot) = to.At
	default:
		*(*unsafe.Pointer)(slot) = nil
		b.patches = append(b.patches, patch{(*unsafe.Pointer)(slot), uintptr(to.At)})
	}
}

// Store stores nil, or a pointer to what is never freed.
func Store(in Destination, slot, p unsafe.Pointer) {
	if in == Ordinary {
		*(*unsafe.Pointer)(slot) = p
	} else {
		*(*uintptr)(slot) = uintptr(p)
	}
}

// Keep stores in slot a pointer to something that was not built, and keeps that alive.
func (b *Builder) Keep(in Destination, slot, p unsafe.Pointer) {
	if in == Ordinary {
		// The slot may have got this very pointer as plain bytes, without a write barrier.
		// The compiler would drop a plain store of what was just loaded.
		atomic.StorePointer((*unsafe.Pointer)(slot), p)
		return
	}
	*(*uintptr)(slot) = uintptr(p)
	if recent := &b.recentKept[uint32(uintptr(p)>>3)*0x9e3779b1>>26]; *recent != p {
		*recent = p
		b.Hold(p)
	}
}

// Hold keeps ordinary memory alive for as long as the image.
func (b *Builder) Hold(p unsafe.Pointer) { b.kept = append(b.kept, p) }

// KeepAll is Keep for every pointer of count values that were copied as bytes, and whose
// layout has the role OfKept. It reports whether there was any.
func (b *Builder) KeepAll(in Destination, l *layout.Layout, values unsafe.Pointer, count int) (found bool) {
	for i := range uintptr(count) {
		for j := range l.Ops {
			o := &l.Ops[j]
			switch p := o.At(unsafe.Add(values, i*l.Size)); {
			case o.Kind == layout.Array:
				found = b.KeepAll(in, o.Elem, p, o.Count) || found
			case o.Kind == layout.Zero:
				clear(xunsafe.BytesOf(p, o.Type.Size()))
			case *(*unsafe.Pointer)(p) != nil:
				b.Keep(in, p, *(*unsafe.Pointer)(p))
				found = true
			}
		}
	}
	return found
}

// Later has Seal call f once every pointer has its final value.
func (b *Builder) Later(f func()) { b.later = append(b.later, f) }
