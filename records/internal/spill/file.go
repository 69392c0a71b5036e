// Package spill keeps any number of runs of bytes in one temporary file.
//
// A run is a sequence of frames, each a length, a checksum and one strip of the
// writer's. It lies in one or more ranges of the file, and later runs reuse the
// ranges of freed ones, so neither descriptors nor disk grow with the number of
// merge passes. Writes are ordinary ones, not stores into a mapping, which makes
// a full disk an error and not a fault.
package spill

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync/atomic"
)

// A Handle is an open file.
type Handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
}

// A File holds runs. One goroutine may call it at a time, while others use
// Readers of runs that it leaves alone, or call Used.
type File struct {
	Open func() (Handle, error) // called when there is first something to write

	handle Handle
	end    int64
	free   []fileRange // ascending, and touching neither each other nor end
	runs   uint32      // how many were started
	used   atomic.Int64
}

type fileRange struct{ start, end int64 }

// A Run is a sequence of strips in a File. The zero value is empty.
type Run struct {
	Size    int64 // of all strips together
	Longest int   // strip

	ranges []fileRange
	frames int64
	serial uint32
}

const headerSize = 8 + 4

// checksum also covers whose frame this is, so that a lost write cannot pass off
// the valid frame of an earlier run.
func (r *Run) checksum(frame int64, strip []byte) uint32 {
	return crc32.Update(r.serial*0x9e3779b1+uint32(frame), crc32.MakeTable(crc32.Castagnoli), strip)
}

// Append adds strips to run until next gives an empty one. After an error or a
// panic, run is as it was and the space is free again. next may append to other runs,
// and free them.
func (f *File) Append(run *Run, next func() ([]byte, error)) error {
	return f.AppendToEach([]*Run{run}, func() (int, []byte, error) {
		strip, err := next()
		return 0, strip, err
	})
}

// AppendToEach is Append for several runs at once. next says which run each strip is for.
func (f *File) AppendToEach(runs []*Run, next func() (run int, strip []byte, err error)) error {
	grown, taken := make([]Run, len(runs)), make([][]fileRange, len(runs))
	for i, run := range runs {
		if grown[i] = *run; run.frames == 0 {
			f.runs++
			grown[i].serial = f.runs
		}
	}
	defer func() { f.release(slices.Concat(taken...)) }()
	header := make([]byte, headerSize)
	for {
		i, strip, err := next()
		if err != nil {
			return err
		}
		if len(strip) == 0 {
			break
		}
		run := &grown[i]
		binary.LittleEndian.PutUint64(header, uint64(len(strip)))
		binary.LittleEndian.PutUint32(header[8:], run.checksum(run.frames, strip))
		if err = f.write(header, &taken[i]); err == nil {
			err = f.write(strip, &taken[i])
		}
		if err != nil {
			return fmt.Errorf("spilling to disk: %w", err)
		}
		run.frames++
		run.Size += int64(len(strip))
		run.Longest = max(run.Longest, len(strip))
	}
	for i, run := range runs {
		*run = grown[i]
		for _, e := range taken[i] {
			run.ranges = join(run.ranges, e)
		}
	}
	taken = nil
	return nil
}

// write puts b into the lowest free space, which it adds to taken.
func (f *File) write(b []byte, taken *[]fileRange) error {
	if f.handle == nil {
		handle, err := f.Open()
		if err != nil {
			return err
		}
		f.handle = handle
	}
	for len(b) > 0 {
		e := f.take(int64(len(b)))
		*taken = join(*taken, e)
		n, err := f.handle.WriteAt(b[:e.end-e.start], e.start)
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// take returns free space of up to n bytes.
func (f *File) take(n int64) fileRange {
	from := fileRange{f.end, math.MaxInt64}
	if len(f.free) > 0 {
		from = f.free[0]
	}
	e := fileRange{from.start, from.start + min(n, from.end-from.start)}
	switch {
	case len(f.free) == 0:
		f.end = e.end
	case e == from:
		f.free = f.free[1:]
	default:
		f.free[0].start = e.end
	}
	f.used.Add(e.end - e.start)
	return e
}

func join(list []fileRange, e fileRange) []fileRange {
	if last := len(list) - 1; last >= 0 && list[last].end == e.start {
		list[last].end = e.end
		return list
	}
	return append(list, e)
}

// Free empties run.
func (f *File) Free(run *Run) {
	f.release(run.ranges)
	*run = Run{}
}

func (f *File) release(ranges []fileRange) {
	if len(ranges) == 0 {
		return
	}
	for _, e := range ranges {
		f.used.Add(e.start - e.end)
	}
	all := slices.Concat(f.free, ranges)
	slices.SortFunc(all, func(a, b fileRange) int { return cmp.Compare(a.start, b.start) })
	f.free = nil
	for _, e := range all {
		f.free = join(f.free, e)
	}
	if last := len(f.free) - 1; f.free[last].end == f.end {
		f.end, f.free = f.free[last].start, f.free[:last]
		_ = f.handle.Truncate(f.end) // a failure only keeps the space until Close
	}
}

// Used returns the bytes that runs take.
func (f *File) Used() int64 { return f.used.Load() }

// Close drops every run and removes the file. f can then be used anew.
func (f *File) Close() error {
	handle := f.handle
	f.handle, f.end, f.free = nil, 0, nil
	f.used.Store(0)
	if handle == nil {
		return nil
	}
	return handle.Close()
}
