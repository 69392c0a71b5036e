package image

import (
	"math/bits"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// text holds the bytes of strings. They need no protection, and the collector does not scan
// them, so they lie in ordinary objects. Those are small, because one string keeps one alive.
type text struct {
	pieces      []unsafe.Pointer
	free        []byte // of the current piece
	size        uint64
	count       int
	windows     map[window]unsafe.Pointer
	windowBytes map[uintptr]int            // of the windows for long strings, by the start of their text
	boxes       map[uintptr]unsafe.Pointer // of the long strings that several interfaces hold
}

const (
	largestPiece = 256 << 10

	// A string that is cut from a longer one keeps alive at most mostExtra of it before its
	// own bytes, and half as much after them.
	mostExtra = 512 << 10

	// An ordinary copy looks for equal strings only after this many, so a small one needs no index.
	fewStrings = 16
)

// SetText stores in slot a string that equals s.
func (b *Builder) SetText(in Destination, slot unsafe.Pointer, via *layout.Op, s string) {
	if s == "" {
		setString(in, slot, nil, 0)
	} else if t := b.shortTextTable(len(s)); t == nil || !b.shouldQueue(in, t) {
		setString(in, slot, b.textOf(via, s), len(s))
	} else {
		content := b.countText(s)
		setString(in, slot, nil, len(s))
		b.enqueue(slot, via, t, equal.Hash(content), content)
		b.shortenQueue()
	}
}

// setString needs to hold nothing: the builder has every piece.
func setString(in Destination, slot, p unsafe.Pointer, length int) {
	Store(in, slot, p)
	*(*int)(unsafe.Add(slot, xunsafe.WordSize)) = length
}

func (b *Builder) textOf(via *layout.Op, s string) unsafe.Pointer {
	content := b.countText(s)
	if b.text.count++; b.WhyOrdinary != "" && b.text.count <= fewStrings {
		return b.newText(via, content)
	}
	t := b.shortTextTable(len(s))
	if t == nil {
		t = b.tableOf(nil, uintptr(len(s)))
	}
	return b.findOrAddText(via, t, equal.Hash(content), content)
}

// countText adds a string to the size of the original, and returns its bytes.
func (b *Builder) countText(s string) []byte {
	if b.Tally == nil || b.Tally.isNewString(s) {
		b.original += uint64(padded(uintptr(len(s))))
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

func (b *Builder) findOrAddText(via *layout.Op, t *table, hash uint64, content []byte) unsafe.Pointer {
	if found := t.findBytes(hash, content); found != nil {
		return xunsafe.Pointer(found.address())
	}
	p := b.newText(via, content)
	t.add(hash, uintptr(p))
	return p
}

// shortTextTable returns nil for a long string, and for the first of its length.
func (b *Builder) shortTextTable(length int) *table {
	if x := b.index; x != nil && length < len(x.short) {
		return x.short[length]
	}
	return nil
}

func (b *Builder) newText(via *layout.Op, content []byte) unsafe.Pointer {
	room := b.takeText(via, len(content), 1)
	copy(room, content)
	return unsafe.Pointer(&room[0])
}

func (b *Builder) takeText(via *layout.Op, n, align int) []byte {
	t := &b.text
	if b.Tally != nil {
		b.Tally.add(via, "", uint64(n))
	}
	// A piece ends at an aligned address, so what is left of it tells the padding.
	if t.free = t.free[len(t.free)&(align-1):]; n > len(t.free) {
		// A piece is a small share of all so far, so the last one wastes little. An
		// ordinary copy has none, since its strings may be dropped one by one.
		size := min(1<<bits.Len64(t.size/32), largestPiece)
		if n > size/8 || b.WhyOrdinary != "" {
			return b.newPiece(xunsafe.AlignUp(n, align))
		}
		t.free = b.newPiece(size)
	}
	room := t.free[:n]
	t.free = t.free[n:]
	return room
}

func (b *Builder) newPiece(size int) []byte {
	t := &b.text
	if t.size += uint64(size); b.size() > b.nextCheck {
		b.checkRoom(uint64(size))
	}
	isFirst := len(t.pieces) == 0
	if isFirst {
		size = int(b.sizeFor(uintptr(size)))
	}
	if b.WhyOrdinary == "" {
		return b.newFrozenPiece(size)
	}
	piece := make([]byte, size)
	if isFirst && b.Budget != nil {
		t.pieces = append(t.pieces, unsafe.Pointer(&piece[0]))
	}
	return piece
}

// newFrozenPiece is the name by which "memyard advise" knows frozen text in a heap profile.
func (b *Builder) newFrozenPiece(size int) []byte {
	piece := make([]byte, size)
	b.text.pieces = append(b.text.pieces, unsafe.Pointer(&piece[0]))
	return piece
}

// A window is a part of a long text.
type window struct{ start, size uintptr }

// SetTextWithin is SetText for a string that is cut from whole, as others are. Copying each
// could take far more than whole does. *copyAt is where whole has been copied to, or 0.
func (b *Builder) SetTextWithin(in Destination, slot unsafe.Pointer, via *layout.Op, s, whole string, copyAt *uintptr) {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(s))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	if len(whole)-len(s) > mostExtra {
		if window := b.windowAround(via, whole, offset, len(s)); window != nil {
			setString(in, slot, unsafe.Add(window, offset%mostExtra), len(s))
			return
		}
	}
	if *copyAt == 0 {
		*copyAt = uintptr(b.textOf(via, whole))
	}
	setString(in, slot, xunsafe.Pointer(*copyAt+offset), len(s))
}

// windowAround returns the copy of a part of whole, which strings share if they start near each other
// and are about as long. It returns nil once long strings' windows would take twice as much as whole.
func (b *Builder) windowAround(via *layout.Op, whole string, offset uintptr, length int) unsafe.Pointer {
	const longestShort = 4 << 10
	t, longest := &b.text, longestShort
	if length > longestShort {
		longest = xunsafe.AlignUp(length, mostExtra/2)
	}
	start, part := uintptr(unsafe.Pointer(unsafe.StringData(whole))), whole[offset&^(mostExtra-1):]
	part = part[:min(len(part), mostExtra+longest)]
	w := window{start + offset&^(mostExtra-1), uintptr(len(part))}
	if t.windows[w] != nil || length > longestShort && (t.windowBytes[start]+len(part))/2 > len(whole) {
		return t.windows[w]
	}
	if t.windows == nil {
		t.windows, t.windowBytes = map[window]unsafe.Pointer{}, map[uintptr]int{}
	}
	if t.windows[w] = b.textOf(via, part); length > longestShort {
		t.windowBytes[start] += len(part)
	}
	return t.windows[w]
}
