package gomem_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/memyard/memyard/compat/gomem"
)

func isEOF(err error) bool { return err == io.EOF } //nolint:errorlint // it must be bare

func TestReaderAgainstAFlatSlice(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var r gomem.MemoryReader
		r.Memory = &gomem.Memory{}
		var flat []byte
		at := 0
		for step := range 200 {
			n, rest := rng.IntN(9), flat[at:]
			want, enough := rest[:min(n, len(rest))], n <= len(rest)
			var got []byte
			collect := func(piece []byte) { got = append(got, piece...) }
			op, ok := rng.IntN(15), true
			switch op {
			case 0:
				got = make([]byte, n)
				count, err := r.Read(got)
				ok, at = bytes.Equal(got[:count], want) && isEOF(err) == (len(rest) == 0), at+len(want)
			case 1:
				b, err := r.ReadByteMask(0x3c)
				ok, at = isEOF(err) == (len(rest) == 0) && (err != nil || b == rest[0]&0x3c), min(at+1, len(flat))
			case 2:
				b, err := r.ReadBytes(n)
				if ok = b == nil && isEOF(err); enough {
					ok, at = b != nil && bytes.Equal(b, want) && isEOF(err) == (len(rest) == 0), at+n
				}
			case 3:
				num, err := r.ReadBE(n)
				if ok, at = num == 0 && isEOF(err), at+len(want); enough {
					ok = err == nil && num == binary.BigEndian.Uint32(slices.Concat(make([]byte, 4), want)[n:])
				}
			case 4:
				if ok = isEOF(r.Skip(n)) != enough; enough {
					at += n
				}
			case 5:
				if n *= 1 - 2*rng.IntN(2); n > at || -n > len(rest) {
					wantPanic(t, func() { r.Unread(n) })
				} else {
					r.Unread(n)
					at -= n
				}
			case 6:
				r.RangeN(n, collect)
				ok, at = bytes.Equal(got, want), at+len(want)
			case 7:
				for piece := range r.ClipFront {
					collect(piece)
				}
				ok, flat, at = bytes.Equal(got, flat[:at]) && bytes.Equal(r.ToBytes(), rest), rest, 0
			case 8:
				if len(rest) == 0 {
					wantPanic(t, func() { r.GetCurrent() })
				} else {
					ok = len(r.GetCurrent()) > 0 && bytes.HasPrefix(rest, r.GetCurrent())
				}
			case 9:
				peek, out := r, new(bytes.Buffer)
				_, err := io.Copy(out, &peek)
				if ok = err == nil && bytes.Equal(out.Bytes(), rest) && peek.Length == 0; n == 0 {
					r.MoveToEnd()
					at = len(flat)
				}
			default: // fed by hand, as real callers do
				for range 1 + 40*(n/8)*int(seed%2) {
					segment := binary.BigEndian.AppendUint64(nil, rng.Uint64())[:rng.IntN(9)]
					r.Buffers, r.Size, r.Length = append(r.Buffers, segment), r.Size+len(segment), r.Length+len(segment)
					flat = append(flat, segment...)
				}
			}
			if !ok || r.Offset() != at || r.Length != len(flat)-at {
				t.Fatalf("seed %d, step %d: call %d with %d is right: %v; offset %d, want %d", seed, step, op, n, ok, r.Offset(), at)
			}
		}
	}
}

func TestWhatCallbacksObserve(t *testing.T) {
	var r gomem.MemoryReader
	var seen []string
	note := func(piece []byte) {
		seen = append(seen, fmt.Sprintf("%s@%d+%d", piece, r.Offset(), r.Length))
	}
	peek := func(piece []byte) { note(r.GetCurrent()[:len(piece)]) }
	for i, c := range []struct {
		call   func()
		want   string
		offset int
	}{
		{func() { r.Range(note) }, "b@1+6 cde@2+5 fg@5+2", 7},
		{func() { r.Range(peek) }, "b@1+6 cde@2+5 fg@5+2", 7},
		{func() { r.RangeN(4, note) }, "b@1+6 cde@2+5", 5},
		{func() { r.RangeN(3, note) }, "b@1+6 cd@4+3", 4},
		{func() { r.RangeN(99, note) }, "b@1+6 cde@2+5 fg@5+2", 7},
		{func() { r.Memory.Range(note) }, "ab@1+6 @1+6 cde@1+6 fg@1+6", 1},
		{func() { r.Unread(-2); r.ClipFront(func(b []byte) bool { note(b); return false }) }, "ab@3+4 @3+4 c@3+4", 0},
		{func() { _, _ = r.WriteTo(writerFunc(note)) }, "b@1+6 cde@1+6 fg@1+6", 7},
		{func() { r.Range(func(b []byte) { r.ClipFront(func([]byte) bool { return true }); note(b) }) }, "b@0+6 cde@0+5 fg@0+2", 2},
		{func() { wantPanic(t, func() { r.Range(func(b []byte) { note(b); r.Pop() }) }) }, "b@1+6", 1},
	} {
		r, seen = memoryOf("ab||cde|fg").NewReader(), nil
		_ = r.Skip(1)
		if c.call(); strings.Join(seen, " ") != c.want || r.Offset() != c.offset {
			t.Errorf("case %d saw %q and ended at %d", i, seen, r.Offset())
		}
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(b []byte) (int, error) { f(b); return len(b), nil }

func TestLEB128AtEverySplitAndLength(t *testing.T) {
	for shift := range 32 {
		want := uint(math.MaxUint32) >> shift
		encoded := binary.AppendUvarint([]byte{0xFF}, uint64(want))
		for split := range encoded {
			for missing := range 2 {
				r := gomem.NewReadableBuffersFromBytes(encoded[:split+1], encoded[split+1:])
				_, _ = r.ReadByte()
				r.Length -= missing
				got, size, err := r.LEB128Unmarshal()
				if r.Length != 0 || isEOF(err) != (missing == 1) || missing == 0 && (got != want || size != len(encoded)-1) {
					t.Fatalf("%x split at %d, %d missing: %d, %d, %v", encoded, split, missing, got, size, err)
				}
			}
		}
	}
}

func TestSkipOverUnequalAndEmptySegments(t *testing.T) {
	r := memoryOf("ab||cdefgh|ij").NewReader()
	if r.Skip(-1) != nil || r.Skip(5) != nil {
		t.Fatal("Skip failed")
	}
	if b, _ := r.ReadByte(); b != 'f' {
		t.Fatalf("landed on %q", b)
	}
}

func TestZeroReaderIsAtItsEnd(t *testing.T) {
	var r gomem.MemoryReader
	_, read := r.Read(nil)
	_, one := r.ReadByte()
	_, _, leb := r.LEB128Unmarshal()
	r.MoveToEnd()
	r.Range(nil)
	r.ClipFront(nil)
	if !isEOF(read) || !isEOF(one) || !isEOF(leb) || !isEOF(r.Skip(1)) {
		t.Fatal(read, one, leb)
	}
	wantPanic(t, func() { r.Pop() })
	wantPanic(t, func() { _, _ = r.ReadBytes(-1) })
}

func TestLengthAloneDecidesTheEnd(t *testing.T) {
	r := gomem.NewReadableBuffersFromBytes([]byte("a"), []byte("bcd"))
	r.Length = 2
	a, b, c := byte('?'), byte('?'), byte('?')
	if err := r.ReadByteTo(&a, &b, &c); !isEOF(err) || string([]byte{a, b, c}) != "ab?" {
		t.Fatalf("read %c%c%c, %v", a, b, c, err)
	}
	r.Length = 5
	if _, err := r.ReadBytes(5); !isEOF(err) {
		t.Fatalf("reading past the segments gave %v", err)
	}
	if all, err := io.ReadAll(&r); string(all) != "cd" || err != nil {
		t.Fatalf("read %q, %v", all, err)
	}
}

func TestLEB128(t *testing.T) {
	for _, want := range []uint64{0, 127, 128, math.MaxUint32, 1 << 56, math.MaxUint64} {
		encoded := binary.AppendUvarint(nil, want)
		r := gomem.NewReadableBuffersFromBytes(encoded[:1], nil, encoded[1:], []byte{0})
		got, size, err := r.LEB128Unmarshal()
		if want > math.MaxUint {
			if err == nil || isEOF(err) {
				t.Errorf("%d gave %v", want, err)
			}
		} else if uint64(got) != want || size != len(encoded) || err != nil || r.Length != 1 {
			t.Errorf("%d gave %d, %d, %v", want, got, size, err)
		}
	}
	r := memoryOf("\x80|\x80").NewReader()
	if _, _, err := r.LEB128Unmarshal(); !isEOF(err) || r.Length != 0 {
		t.Errorf("a number cut short gave %v and left %d", err, r.Length)
	}
	r = memoryOf(strings.Repeat("\xff", 9) + "\x02").NewReader()
	if _, _, err := r.LEB128Unmarshal(); err == nil || isEOF(err) {
		t.Errorf("an overflow gave %v", err)
	}
}

func TestClipFrontGoesOnWithANilAllocator(t *testing.T) {
	var none *gomem.ScalableMemoryAllocator
	m := memoryOf("ab|c|def|g")
	r := m.NewReader()
	r.RangeN(4, nil)
	r.ClipFront(none.Free)
	wantMemory(t, m, "ef|g")
	r.MoveToEnd()
	if r.ClipFront(none.Free); m.Count() != 0 || m.Size != 0 {
		t.Fatalf("%+v is left", m)
	}
}

func TestClipFrontAtTheEndLeavesNoSegment(t *testing.T) {
	for _, list := range [][][]byte{{{1}, nil}, {nil, {1}, {}, {}}} {
		r := gomem.NewReadableBuffersFromBytes(list...)
		r.Range(nil)
		if r.ClipFront(func([]byte) bool { return true }); r.Count() != 0 {
			t.Errorf("%d segments are left", r.Count())
		}
	}
}
