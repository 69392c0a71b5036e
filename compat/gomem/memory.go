package gomem

import (
	"bytes"
	"io"
	"math"
	"slices"

	"github.com/memyard/memyard/internal/engine/bytecursor"
)

// Memory is a list of borrowed segments, which live as long as their owner lets
// them. Callers may write both fields. The zero value is empty. Any number of
// goroutines may read one that none changes.
type Memory struct {
	Size    int // the sum of the segments' lengths
	Buffers [][]byte
}

// NewMemory returns a Memory of the one segment buf, which is not copied.
func NewMemory(buf []byte) Memory { return Memory{Size: len(buf), Buffers: [][]byte{buf}} }

// PushOne adds a segment without copying it.
func (m *Memory) PushOne(b []byte) {
	m.Buffers = append(m.Buffers, b)
	m.Size += len(b)
}

// Push adds segments without copying them.
func (m *Memory) Push(b ...[]byte) {
	m.Buffers = append(m.Buffers, b...)
	m.Size += totalLength(b)
}

func totalLength(list [][]byte) (n int) {
	for _, segment := range list {
		n += len(segment)
	}
	return n
}

// Append adds the segments of mm, sharing their bytes, and returns m.
func (m *Memory) Append(mm Memory) *Memory {
	m.Buffers = append(m.Buffers, mm.Buffers...)
	m.Size += mm.Size
	return m
}

// Count returns the number of segments, empty ones included.
func (m *Memory) Count() int { return len(m.Buffers) }

// Range visits, in order, the segments that are there when it is called.
func (m *Memory) Range(yield func([]byte)) {
	for _, segment := range m.Buffers {
		yield(segment)
	}
}

// Reset empties the list and keeps its capacity. It frees nothing. A copy of m
// shares the list, and finds its segments nil.
func (m *Memory) Reset() {
	clear(m.Buffers)
	m.Size, m.Buffers = 0, m.Buffers[:0]
}

// UpdateBuffer replaces a segment; an index of -1 is the last.
func (m *Memory) UpdateBuffer(index int, buf []byte) {
	if count := len(m.Buffers); index < -1 || index >= count || count == 0 {
		panic(invalid("there is no segment %d among %d", index, count))
	}
	if index == -1 {
		index += len(m.Buffers)
	}
	m.Size += len(buf) - len(m.Buffers[index])
	m.Buffers[index] = buf
}

// CopyTo concatenates the segments into buf. It panics if buf is too short.
func (m *Memory) CopyTo(buf []byte) {
	for _, segment := range m.Buffers {
		n := copy(buf, segment)
		if n < len(segment) {
			panic(invalid("CopyTo needs room for %d bytes", totalLength(m.Buffers)))
		}
		buf = buf[n:]
	}
}

// ToBytes returns a copy of the bytes in new Go memory. It is never nil.
func (m *Memory) ToBytes() []byte {
	flat := make([]byte, m.Size)
	m.CopyTo(flat)
	return flat
}

// CopyFrom adds one new segment that holds a copy of all of b.
func (m *Memory) CopyFrom(b *Memory) { m.PushOne(b.ToBytes()) }

// Equal reports whether b has the same bytes, split into the same segments.
func (m *Memory) Equal(b *Memory) bool {
	return m.Size == b.Size && slices.EqualFunc(m.Buffers, b.Buffers, bytes.Equal)
}

// WriteTo writes every segment, as one vectored write to a network connection.
// It leaves m unchanged.
func (m *Memory) WriteTo(w io.Writer) (n int64, err error) {
	return bytecursor.Write(w, m.Buffers, bytecursor.Position{}, math.MaxInt)
}

// NewReader returns a reader at the start of m.
func (m *Memory) NewReader() MemoryReader { return MemoryReader{Memory: m, Length: m.Size} }
