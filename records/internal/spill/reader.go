package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// ErrCorrupt means that a file does not hold what was written to it.
var ErrCorrupt = errors.New("spill file is corrupt")

// A Reader gives back the strips of a run. One goroutine may call it at a time.
// A copy of a Reader goes on from the same place.
type Reader struct {
	handle Handle
	run    *Run
	buffer []byte
	header [headerSize]byte
	frame  int64
	here   fileRange   // what is left of the present range
	ahead  []fileRange // those after it
}

// NewReader returns a reader of run. buffer is for Next, and has run.Longest bytes.
func (f *File) NewReader(run *Run, buffer []byte) *Reader {
	return &Reader{handle: f.handle, run: run, buffer: buffer, ahead: run.ranges}
}

// Size returns the run's Size.
func (r *Reader) Size() int64 { return r.run.Size }

// Next returns the next strip, checked and valid until the next call, or nothing
// at the end.
func (r *Reader) Next() ([]byte, error) { return r.NextInto(r.buffer) }

// NextSize returns the length of the next strip, or 0 at the end, and stays before it.
func (r *Reader) NextSize() (int, error) {
	ahead := *r
	return ahead.readHeader(r.run.Longest)
}

// NextInto is Next with another buffer, which has at least NextSize bytes.
func (r *Reader) NextInto(buffer []byte) ([]byte, error) {
	size, err := r.readHeader(len(buffer))
	if size == 0 {
		return nil, err
	}
	strip := buffer[:size]
	if err := r.read(strip); err != nil {
		return nil, err
	}
	if r.run.checksum(r.frame, strip) != binary.LittleEndian.Uint32(r.header[8:]) {
		return nil, r.corrupt("wrong checksum")
	}
	r.frame++
	return strip, nil
}

// readHeader returns the length of the strip that follows, or 0 at the end.
func (r *Reader) readHeader(longest int) (int, error) {
	if r.frame == r.run.frames {
		return 0, nil
	}
	if err := r.read(r.header[:]); err != nil {
		return 0, err
	}
	size := binary.LittleEndian.Uint64(r.header[:])
	if size == 0 || size > uint64(longest) {
		return 0, r.corrupt("impossible length")
	}
	return int(size), nil
}

func (r *Reader) read(b []byte) error {
	for len(b) > 0 {
		if r.here.start == r.here.end {
			if len(r.ahead) == 0 {
				return r.corrupt("impossible length")
			}
			r.here, r.ahead = r.ahead[0], r.ahead[1:]
		}
		part := b[:min(int64(len(b)), r.here.end-r.here.start)]
		n, err := r.handle.ReadAt(part, r.here.start)
		if n < len(part) {
			if errors.Is(err, io.EOF) {
				return r.corrupt("cut short")
			}
			return fmt.Errorf("reading spilled records: %w", err)
		}
		r.here.start += int64(n)
		b = b[n:]
	}
	return nil
}

func (r *Reader) corrupt(how string) error {
	return fmt.Errorf("%w: %s near byte %d", ErrCorrupt, how, r.here.start)
}
