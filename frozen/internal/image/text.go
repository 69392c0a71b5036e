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
	pieces  []unsafe.Pointer
	free    []byte // of the current piece
	size    uint64
	count   int
	windows map[window]uintptr
}

const (
	largestPiece = 256 << 10

	// mostExtra bounds what a string keeps alive of a longer one that it is cut from, together
	// with the rounding in SetTextWithin.
	mostExtra = 512 << 10

	// An ordinary copy looks for equal strings only after this many, so a small one needs no index.
	fewStrings = 16
)

// SetText stores in slot a string that equals s.
func (b *Builder) SetText(in Destination, slot unsafe.Pointer, via *layout.Op, s string) {
	var p unsafe.Pointer
	if s != "" {
		p = b.textOf(via, s)
	}
	setString(in, slot, p, len(s))
}

// setString needs to hold nothing: the builder has every piece.
func setString(in Destination, slot, p unsafe.Pointer, length int) {
	Store(in, slot, p)
	*(*int)(unsafe.Add(slot, xunsafe.WordSize)) = length
}

func (b *Builder) textOf(via *layout.Op, s string) unsafe.Pointer {
	content := unsafe.Slice(unsafe.StringData(s), len(s))
	if b.Tally == nil || b.Tally.isNewString(s) {
		b.original += uint64(padded(uintptr(len(s))))
	}
	if b.text.count++; b.WhyOrdinary != "" && b.text.count <= fewStrings {
		return b.newText(via, content)
	}
	t := b.textTable(len(s))
	hash := equal.Hash(content)
	if found := t.findBytes(hash, content); found != 0 {
		return xunsafe.Pointer(found)
	}
	p := b.newText(via, content)
	t.add(hash, uintptr(p))
	return p
}

func (b *Builder) textTable(length int) *table {
	if x := b.index; x != nil && length < len(x.short) && x.short[length] != nil {
		return x.short[length]
	}
	return b.tableOf(nil, uintptr(length))
}

func (b *Builder) newText(via *layout.Op, content []byte) unsafe.Pointer {
	t := &b.text
	if b.Tally != nil {
		b.Tally.add(via, "", uint64(len(content)))
	}
	if len(content) > len(t.free) {
		// A piece is a small share of all so far, so the last one wastes little. An
		// ordinary copy has none, since its strings may be dropped one by one.
		size := min(1<<bits.Len64(t.size/32), largestPiece)
		if len(content) > size/8 || b.WhyOrdinary != "" {
			piece := b.newPiece(len(content))
			copy(piece, content)
			return unsafe.Pointer(&piece[0])
		}
		t.free = b.newPiece(size)
	}
	p := unsafe.Pointer(&t.free[0])
	t.free = t.free[copy(t.free, content):]
	return p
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
	piece := make([]byte, size)
	if b.WhyOrdinary == "" || isFirst && b.Budget != nil {
		t.pieces = append(t.pieces, unsafe.Pointer(&piece[0]))
	}
	return piece
}

// A window is a part of a long text.
type window struct{ start, size uintptr }

// SetTextWithin is SetText for a string that is cut from whole, as others are. Copying each
// could take far more than whole does. copyAt is 0 at first, and is the same variable for all of them.
func (b *Builder) SetTextWithin(in Destination, slot unsafe.Pointer, via *layout.Op, s, whole string, copyAt *uintptr) {
	start := uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	offset := uintptr(unsafe.Pointer(unsafe.StringData(s))) - start
	if len(whole)-len(s) <= mostExtra {
		if *copyAt == 0 {
			*copyAt = uintptr(b.textOf(via, whole))
		}
		setString(in, slot, xunsafe.Pointer(*copyAt+offset), len(s))
		return
	}
	// Strings that start near each other and are about as long share a window.
	longest := 4 << 10
	if len(s) > longest {
		longest = xunsafe.AlignUp(len(s), mostExtra/2)
	}
	part := whole[offset&^(mostExtra-1):]
	part = part[:min(len(part), mostExtra+longest)]
	w := window{start + offset&^(mostExtra-1), uintptr(len(part))}
	if b.text.windows[w] == 0 {
		if b.text.windows == nil {
			b.text.windows = map[window]uintptr{}
		}
		b.text.windows[w] = uintptr(b.textOf(via, part))
	}
	setString(in, slot, xunsafe.Pointer(b.text.windows[w]+offset%mostExtra), len(s))
}
