package image

import (
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A program that takes a string or a number out of a document often keeps the interface that holds
// it. So the box of a scalar lies with the text, where it does not keep the image alive. No program
// can store into a box. That of a string is followed by the string's bytes: the collector does not
// scan the piece, but the pointer leads into the same one.

// These stand for the two kinds of box in the index. Equal bytes may serve as boxes of any type.
var boxedBytes, boxedText layout.Layout

const stringSize = int(unsafe.Sizeof(""))

// SharesScalars reports whether the boxes of scalars are now to come from BoxOfBytes and BoxOfText.
func (b *Builder) SharesScalars() bool { return b.WhyOrdinary == "" }

// BoxOfBytes returns the box of a value without pointers.
func (b *Builder) BoxOfBytes(via *layout.Op, content []byte) unsafe.Pointer {
	b.original += uint64(padded(uintptr(len(content))))
	t, hash := b.tableOf(&boxedBytes, uintptr(len(content))), equal.Hash(content)
	if found := t.findBytes(hash, content); found != nil {
		return xunsafe.Pointer(found.address())
	}
	box := b.takeText(via, len(content), alignment)
	copy(box, content)
	t.add(hash, xunsafe.Address(box))
	return unsafe.Pointer(&box[0])
}

// BoxOfText returns the box of a string. If other strings overlap s, whole is their union and must
// last as long as the builder. It returns nil if s is a long part of that, which a copy would multiply.
func (b *Builder) BoxOfText(via *layout.Op, s, whole string) unsafe.Pointer {
	const longestCopied = 256
	switch {
	case s == "":
		return b.BoxOfBytes(via, make([]byte, stringSize))
	case whole == "" || len(s) <= longestCopied:
		return b.boxOfText(via, s)
	case len(s) < len(whole):
		return nil
	}
	start := uintptr(unsafe.Pointer(unsafe.StringData(s)))
	if b.text.boxes[start] == nil {
		if b.text.boxes == nil {
			b.text.boxes = map[uintptr]unsafe.Pointer{}
		}
		b.text.boxes[start] = b.boxOfText(via, s)
	}
	return b.text.boxes[start]
}

func (b *Builder) boxOfText(via *layout.Op, s string) unsafe.Pointer {
	b.original += uint64(stringSize)
	content := b.countText(s)
	t, hash := b.tableOf(&boxedText, uintptr(len(s))), equal.Hash(content)
	if found := t.findBytes(hash, content); found != nil {
		return xunsafe.Pointer(found.address() - uintptr(stringSize))
	}
	box := b.takeText(via, stringSize+len(s), alignment)
	copy(box[stringSize:], content)
	text := xunsafe.Address(box[stringSize:])
	setString(ReadOnly, unsafe.Pointer(&box[0]), xunsafe.Pointer(text), len(s))
	t.add(hash, text)
	return unsafe.Pointer(&box[0])
}
