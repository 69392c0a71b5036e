package recsort

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Merger is the Source of the records of sorted sources, in order. Of equal
// records, those of an earlier source come first. It only reads its sources. One
// goroutine may call it at a time, and not again after an error or a panic.
type Merger struct {
	order   Order
	out     []byte
	size    int64
	quota   int // if not 0, the most that the next strip should have
	cursors []cursor

	// tree[i] lost the match between the winners below 2i and 2i+1. Its leaves,
	// which are not stored, are the sources, padded to a power of two.
	tree   []node
	winner node
	lent   bool // the last call returned the winner's record in place, so it must advance first

	lastKey []byte // a copy of the last winner's key, for when its strip is replaced
	_       [padding]byte
}

// This many bytes follow whatever a merger writes for every record, so that it
// shares no cache line with a merger on another processor.
const padding = 128

func makePadded[T any](n int) []T {
	var element T
	return make([]T, n, n+padding/int(unsafe.Sizeof(element))+1)
}

// A node is a source's place in the tournament. With a comparator, the code
// only tells whether the source is exhausted.
type node struct{ code, source uint64 }

type cursor struct {
	strip   []byte
	at, end int // the present record, with its header
	key     []byte
	source  Source
}

// NewMerger returns a merger that gathers its strips in out. A record that is
// larger than out becomes a strip by itself, without a copy.
func NewMerger(order Order, sources []Source, out []byte) *Merger {
	m := &Merger{order: order, out: out, cursors: makePadded[cursor](len(sources))}
	for i, source := range sources {
		m.cursors[i].source = source
		m.size += source.Size()
	}
	return m
}

// StartSmall makes the first strip short, and each next one twice as long until they
// fill their buffer. The work done is then in proportion to what has been read.
func (m *Merger) StartSmall() { m.quota = 64 }

// applyQuota shortens out for StartSmall, but not below the next record.
func (m *Merger) applyQuota(out []byte) []byte {
	if m.quota >= len(out) {
		m.quota = 0
		return out
	}
	c := &m.cursors[m.winner.source]
	out = out[:min(max(m.quota, c.end-c.at), len(out))]
	m.quota *= 2
	return out
}

// Size implements Source.
func (m *Merger) Size() int64 { return m.size }

// Next implements Source.
func (m *Merger) Next() ([]byte, error) { return m.NextInto(m.out) }

// NextInto is Next with another buffer. A strip no longer than out is in out, and so
// stays valid after later calls.
func (m *Merger) NextInto(out []byte) ([]byte, error) {
	var err error
	if m.tree == nil {
		m.tree = makePadded[node](1 << bits.Len(uint(max(len(m.cursors), 1)-1)))
		m.winner, err = m.playFirstRound(1)
	} else if m.lent {
		m.lent = false
		err = m.advance()
	}
	if m.quota > 0 && err == nil && m.winner.code != codeExhausted {
		out = m.applyQuota(out)
	}
	filled := 0
	for err == nil && m.winner.code != codeExhausted {
		c := &m.cursors[m.winner.source]
		size := c.end - c.at
		switch {
		case size <= shortCopy && c.at+shortCopy <= len(c.strip) && filled+shortCopy <= len(out):
			copyShort((*[shortCopy]byte)(out[filled:]), (*[shortCopy]byte)(c.strip[c.at:]))
		case size <= 2*shortCopy && size > shortCopy && size <= len(out)-filled:
			copyMedium(out[filled:filled+size], c.strip[c.at:c.end])
		case size <= len(out)-filled:
			copy(out[filled:], c.strip[c.at:c.end])
		case filled > 0:
			return out[:filled], nil
		default:
			m.lent = true
			return c.strip[c.at:c.end], nil
		}
		filled += size
		err = m.advance()
	}
	if err != nil {
		return nil, err
	}
	return out[:filled], nil
}

// playFirstRound fills the tree from position down and returns the winner there.
func (m *Merger) playFirstRound(position int) (node, error) {
	if source := position - len(m.tree); source >= 0 {
		return m.firstRecord(source)
	}
	a, err := m.playFirstRound(2 * position)
	if err != nil {
		return a, err
	}
	b, err := m.playFirstRound(2*position + 1)
	if err != nil {
		return b, err
	}
	if a.code == b.code {
		a.source, b = m.breakTie(a.source, b.source, a.code)
	} else if b.code < a.code {
		a, b = b, a
	}
	m.tree[position] = b
	return a, nil
}

func (m *Merger) firstRecord(source int) (node, error) {
	n := node{codeExhausted, uint64(source)}
	if source >= len(m.cursors) {
		return n, nil
	}
	c := &m.cursors[source]
	if err := c.nextStrip(); err != nil || len(c.strip) == 0 {
		return n, err
	}
	_, c.end = m.order.bounds(c.strip, 0)
	c.key = m.order.KeyAt(c.strip, 0)
	n.code = codeEqual
	if m.order.Compare == nil {
		n.code = codeAt(c.key, 0)
	}
	return n, nil
}

func (c *cursor) nextStrip() (err error) {
	c.at, c.end = 0, 0
	c.strip, err = c.source.Next()
	return err
}

// advance moves the winner to its next record and finds the new winner.
func (m *Merger) advance() error {
	c := &m.cursors[m.winner.source]
	previous := c.key
	if c.end == len(c.strip) {
		m.lastKey = append(m.lastKey[:0], previous[:min(len(previous), maxCodedBytes)]...)
		previous = m.lastKey
		if err := c.nextStrip(); err != nil {
			return err
		}
		if len(c.strip) == 0 {
			m.replayCodes(codeExhausted)
			return nil
		}
	}
	// The hardware prefetcher follows only a few streams, and a merge has many.
	const threeCacheLines = 192
	xunsafe.Prefetch(xunsafe.Address(c.strip) + uintptr(c.end) + threeCacheLines)
	var start int
	if c.at = c.end; m.order.wide {
		start, c.end = wideBounds(c.strip, c.at)
	} else {
		start, c.end = Bounds(c.strip, c.at)
	}
	key := c.strip[start:c.end:c.end] // KeyOf is too large to be inlined
	if m.order.KeyFirst {
		key = LeadingKey(key)
	} else if m.order.Key != nil {
		key = m.order.Key(key)
	}
	c.key = key

	if m.order.Compare != nil {
		m.replayKeys()
	} else if len(key) >= 8 && len(previous) >= 8 && (binary.BigEndian.Uint64(key)^binary.BigEndian.Uint64(previous))>>(64-8*codeDigit) != 0 {
		m.replayCodes((maxCodedDigits+1)<<positionShift | fullDigit(key, codeDigit))
	} else if at := mismatch(key, previous, 0); at < min(len(key), maxCodedBytes) && len(key) >= 8 {
		m.replayCodes(codeInLongKey(key, at))
	} else if code := codeAgainst(key, previous, at); code != codeEqual {
		m.replayCodes(code)
	} // A key equal to the last winner's would win the same matches.
	return nil
}

// replayCodes plays the last winner's matches again, with its new code.
func (m *Merger) replayCodes(code uint64) {
	tree, source := m.tree, m.winner.source
	for position := (uint(len(tree)) + uint(source)) / 2; position > 0; position /= 2 {
		rival := tree[position]
		if rival.code == code {
			source, tree[position] = m.breakTie(source, rival.source, code)
			continue
		}
		// Who wins cannot be predicted. In this form it compiles to conditional moves.
		both := rival.source ^ source
		if rival.code < code {
			source = rival.source
		}
		tree[position] = node{max(code, rival.code), both ^ source}
		code = min(code, rival.code)
	}
	m.winner = node{code, source}
}

// replayKeys is replayCodes for a comparator and a winner that is not exhausted.
func (m *Merger) replayKeys() {
	source := m.winner.source
	for position := (uint(len(m.tree)) + uint(source)) / 2; position > 0; position /= 2 {
		rival := &m.tree[position]
		if rival.code == codeExhausted {
			continue
		}
		both := source ^ rival.source
		earlier := source ^ both&negative(int(rival.source)-int(source))
		source = earlier ^ both&negative(m.order.Compare(m.cursors[earlier^both].key, m.cursors[earlier].key))
		rival.source = source ^ both
	}
	m.winner.source = source
}
