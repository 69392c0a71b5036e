package z

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	padding        = 8 // keeps 0 from being the offset of any data
	smallestBuffer = 64

	defaultBufferTag = "buffer"
)

// A BufferType names where a buffer keeps its bytes.
type BufferType int

// The types of buffer.
const (
	UseCalloc BufferType = iota
	UseMmap
	UseInvalid
)

// String returns the name of t's constant.
func (t BufferType) String() string {
	switch t {
	case UseCalloc:
		return "UseCalloc"
	case UseMmap:
		return "UseMmap"
	}
	return "UseInvalid"
}

// A Buffer is one growing area of bytes, which it owns until Release: in [Calloc]
// memory or in a mapped file. One goroutine at a time may use it. Growth may move
// the area, so a slice from it is valid only until the next write, while offsets
// stay valid.
//
// The area starts with 8 bytes of padding. A record is an 8-byte big-endian
// length and that many bytes. A file is the same image and is as long as the
// capacity; the written length is not stored.
//
// A write that finds no memory or disk space panics with an error, and leaves the
// written bytes as they were. The zero value is empty and cannot be written to.
type Buffer struct {
	data   []byte // all of the capacity
	start  int    // of the data: padding, or 0 in a view
	length int    // with the padding

	// A write that ends before ready needs nothing from makeRoom.
	ready int

	state bufferState
	file  *bufferFile // nil while the data is in memory
	tag   string

	maxSize       int
	autoMmapAbove int
	autoMmapDir   string
}

type bufferState uint8

const (
	viewing bufferState = iota // a caller's slice, or nothing
	owning
	released
)

// NewBuffer returns a buffer in memory that is counted under tag. The capacity
// includes the padding and is raised to 64.
func NewBuffer(capacity int, tag string) *Buffer {
	tag = cmp.Or(tag, defaultBufferTag)
	return &Buffer{data: Calloc(max(capacity, smallestBuffer), tag), start: padding, length: padding, state: owning, tag: tag}
}

// NewBufferTmp returns a buffer in a new private file in dir, which Release
// deletes. A dir of "" means that of [SetTmpDir].
func NewBufferTmp(dir string, capacity int) (*Buffer, error) {
	return newFileBuffer(createBufferFile(dir, max(capacity, smallestBuffer)))
}

// NewBufferPersistent returns a buffer in the file at path, which Release keeps.
// A file that is not empty keeps its bytes and its size. The buffer starts empty
// all the same: pass the saved LenNoPadding to AllocateOffset to get them back.
func NewBufferPersistent(path string, capacity int) (*Buffer, error) {
	return newFileBuffer(openBufferFile(path, max(capacity, smallestBuffer)))
}

func newFileBuffer(f *bufferFile, err error) (*Buffer, error) {
	if err != nil {
		return nil, err
	}
	return &Buffer{data: f.Data, start: padding, length: padding, state: owning, file: f}, nil
}

// NewBufferSlice views slice, which stays the caller's, as a buffer that is
// already written and has no padding. It can be read and sorted, but not written to.
func NewBufferSlice(slice []byte) *Buffer {
	return &Buffer{data: slices.Clip(slice), length: len(slice)}
}

// WithAutoMmap has b move to a temporary file in the directory path once growth
// takes its capacity above threshold > 0. It panics unless b is in Calloc memory.
func (b *Buffer) WithAutoMmap(threshold int, path string) *Buffer {
	if b.state != owning || b.file != nil {
		panic(invalid("WithAutoMmap needs a buffer in Calloc memory"))
	}
	b.autoMmapAbove, b.autoMmapDir = threshold, cmp.Or(path, defaultDir)
	return b
}

// WithMaxSize has a write or Grow that would take LenWithPadding above size > 0
// panic with [memyard.ErrOutOfMemory] and change nothing.
func (b *Buffer) WithMaxSize(size int) *Buffer {
	b.maxSize, b.ready = size, 0
	return b
}

// Grow makes room for n more bytes, and reserves their disk blocks if b is in a
// file.
func (b *Buffer) Grow(n int) {
	if n = max(n, 0); n >= b.ready-b.length {
		b.makeRoom(n)
	}
}

func (b *Buffer) makeRoom(n int) {
	b.checkOpen()
	switch {
	case b.state == viewing:
		panic(invalid("cannot write to a Buffer that is the zero value or from NewBufferSlice"))
	case n < 0:
		panic(invalid("size %d is negative", n))
	case b.maxSize > 0 && n > b.maxSize-b.length:
		panic(fmt.Errorf("z: %w: %d more bytes would take a Buffer of %d past its maximum of %d",
			memyard.ErrOutOfMemory, n, b.length, b.maxSize))
	}
	b.ready = 0
	if n >= len(b.data)-b.length {
		must(b.expand(n))
	}
	ready := len(b.data)
	if b.file != nil {
		must(b.file.reserve(b.length + n))
		ready = b.file.reserved
	}
	if b.maxSize > 0 {
		ready = min(ready, b.maxSize)
	}
	b.ready = ready
}

// expand raises the capacity for a write of n bytes.
func (b *Buffer) expand(n int) error {
	old := len(b.data)
	step := max(n, int(min(uint(old)+uint(n), largestStep)))
	if step > math.MaxInt-old {
		return fmt.Errorf("z: %w: a Buffer cannot grow by %d bytes", memyard.ErrOutOfMemory, n)
	}
	capacity := old + step
	switch {
	case b.file != nil:
		err := b.file.resize(capacity)
		b.data = b.file.Data
		return err
	case b.autoMmapAbove > 0 && capacity > b.autoMmapAbove:
		f, err := createReservedFile(b.autoMmapDir, capacity, b.length+n)
		if err == nil {
			b.file = f
			b.moveTo(f.Data)
		}
		return err
	default:
		data, err := tryCalloc(capacity, b.tag)
		if err == nil {
			b.moveTo(data)
		}
		return err
	}
}

func (b *Buffer) moveTo(data []byte) {
	copy(data, b.data[:b.length])
	data, b.data = b.data, data // first, so that b never points at freed memory
	Free(data)
}

// AllocateOffset appends n bytes and returns their offset. They are not cleared:
// zero if never used, and otherwise whatever was there.
func (b *Buffer) AllocateOffset(n int) int {
	if n < 0 || n >= b.ready-b.length {
		b.makeRoom(n)
	}
	b.length += n
	return b.length - n
}

// Allocate is AllocateOffset that returns the bytes, for the caller to fill.
func (b *Buffer) Allocate(n int) []byte {
	offset := b.AllocateOffset(n)
	return b.data[offset:b.length:b.length]
}

// Write appends p, which may be bytes of b itself. It returns len(p), nil.
func (b *Buffer) Write(p []byte) (n int, err error) {
	if b.holds(p) {
		return b.writeOwn(p, b.Allocate), nil
	}
	return copy(b.Allocate(len(p)), p), nil
}

func (b *Buffer) holds(p []byte) bool { return b.offsetOf(p) < uintptr(len(b.data)) }

func (b *Buffer) offsetOf(p []byte) uintptr { return xunsafe.Address(p) - xunsafe.Address(b.data) }

// writeOwn copies p, which b holds, to what allocate returns. Growth would free
// or unmap p before it is copied.
func (b *Buffer) writeOwn(p []byte, allocate func(n int) []byte) int {
	offset := int(b.offsetOf(p))
	if len(p) > b.length-offset {
		// Growth leaves these bytes behind, and a record's length may land on them.
		saved := slices.Clone(p)
		return copy(allocate(len(p)), saved)
	}
	to := allocate(len(p))
	return copy(to, b.data[offset:])
}

// Bytes returns the written bytes without the padding, not copied.
func (b *Buffer) Bytes() []byte {
	b.checkOpen()
	return b.data[b.start:b.length:b.length]
}

// Data returns the bytes from offset to the end of the capacity. In a file, those
// past the length may have no disk blocks: Grow before writing to them.
func (b *Buffer) Data(offset int) []byte {
	b.checkOpen()
	if offset < 0 || offset > len(b.data) {
		panic(invalid("offset %d is outside a capacity of %d", offset, len(b.data)))
	}
	return b.data[offset:]
}

// StartOffset returns the offset of the first byte of data: 8, or 0 in a view.
func (b *Buffer) StartOffset() int { return b.start }

// LenWithPadding returns the offset at which the written bytes end.
func (b *Buffer) LenWithPadding() int { return b.length }

// LenNoPadding returns the number of written bytes.
func (b *Buffer) LenNoPadding() int { return b.length - b.start }

// IsEmpty reports whether nothing is written.
func (b *Buffer) IsEmpty() bool { return b.length == b.start }

// Reset empties b. It keeps the capacity and the old bytes.
func (b *Buffer) Reset() { b.length = b.start }

// Release frees b's memory or closes its file. Touching the bytes through b
// afterwards panics with [memyard.ErrClosed]. Release may be repeated, b may be
// nil, and on a view it does nothing.
func (b *Buffer) Release() error {
	if b == nil || b.state != owning {
		return nil
	}
	data, file := b.data, b.file
	b.data, b.file, b.ready, b.state = nil, nil, 0, released
	if file != nil {
		return file.release()
	}
	Free(data)
	return nil
}

var errReleased = fmt.Errorf("z: %w: the Buffer was released", memyard.ErrClosed)

func (b *Buffer) checkOpen() {
	if b.state == released {
		panic(errReleased)
	}
}
