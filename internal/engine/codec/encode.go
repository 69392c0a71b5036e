package codec

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An encoder holds the state of one call to Append.
type encoder struct {
	textSize int       // of all the strings so far
	work     *workList // nil unless the type is unbounded
}

// run appends the encoding of the value at base.
func (e *encoder) run(dst []byte, ops []op, base unsafe.Pointer) []byte {
	for i := range ops {
		o := &ops[i]
		p := unsafe.Add(base, o.offset)
		switch o.kind {
		case opCopy:
			dst = append(dst, bytesAt(p, o.size)...)
		case opCopy8:
			dst = append(dst, (*[8]byte)(p)[:]...)
		case opString:
			dst = e.string(dst, *(*string)(p))
		case opTime:
			dst = appendTime(dst, *(*time.Time)(p))
		case opStandard:
			dst = o.standard.Append(dst, xunsafe.NoEscape(p))
		case opArray:
			dst = e.elements(dst, o, p, int(o.size))
		case opSlice, opStrings:
			s := (*xunsafe.Slice)(p)
			dst = e.reference(dst, o, s.Data, s.Len)
		case opPointer:
			if target := *(*unsafe.Pointer)(p); target == nil {
				dst = append(dst, 0)
			} else {
				dst = e.follow(append(dst, 1), o, target, 1)
			}
		case opMap:
			m := *(*unsafe.Pointer)(p)
			dst = e.reference(dst, o, m, mapLen(o, m))
		default:
			dst = appendScalar(dst, o.kind, p)
		}
	}
	return dst
}

func appendScalar(dst []byte, kind opKind, p unsafe.Pointer) []byte {
	switch kind {
	case opBool:
		return appendBool(dst, *(*bool)(p))
	case opUint16:
		return le.AppendUint16(dst, *(*uint16)(p))
	case opUint32:
		return le.AppendUint32(dst, *(*uint32)(p))
	case opWidenInt:
		return le.AppendUint64(dst, uint64(*(*int32)(p)))
	case opWidenUint:
		return le.AppendUint64(dst, uint64(*(*uint32)(p)))
	default:
		return le.AppendUint64(dst, *(*uint64)(p))
	}
}

func (e *encoder) string(dst []byte, s string) []byte {
	e.textSize += len(s)
	return appendString(dst, s)
}

// reference appends a slice or map: zero for nil, or else its length plus one.
func (e *encoder) reference(dst []byte, o *op, target unsafe.Pointer, n int) []byte {
	switch {
	case target == nil:
		return append(dst, 0)
	case n == 0:
		return append(dst, 1)
	default:
		return e.follow(binary.AppendUvarint(dst, uint64(n)+1), o, target, n)
	}
}

// follow appends the n elements at target now, or defers them.
func (e *encoder) follow(dst []byte, o *op, target unsafe.Pointer, n int) []byte {
	if o.isDeferred {
		e.work.push(o, target, n)
		return dst
	}
	return e.contents(dst, o, target, n)
}

func (e *encoder) contents(dst []byte, o *op, target unsafe.Pointer, n int) []byte {
	if o.hasFiller {
		return append(dst, make([]byte, n)...)
	}
	if o.kind == opMap {
		return e.entries(dst, o, target)
	}
	return e.elements(dst, o, target, n)
}

func (e *encoder) elements(dst []byte, o *op, first unsafe.Pointer, n int) []byte {
	switch elem := o.elem; {
	case elem.isDense:
		return append(dst, bytesAt(first, uintptr(n)*elem.size)...)
	case elem.isString:
		for _, s := range unsafe.Slice((*string)(first), n) {
			dst = e.string(dst, s)
		}
	default:
		for i := range uintptr(n) {
			dst = e.run(dst, elem.ops, unsafe.Add(first, i*elem.size))
		}
	}
	return dst
}

// runUnbounded is run for an unbounded type.
func (e *encoder) runUnbounded(dst []byte, ops []op, base unsafe.Pointer) ([]byte, error) {
	work := workLists.Get().(*workList)
	defer work.release()
	e.work = work
	// A cycle makes the output grow without end, so it is enough to look for one each
	// time the output has doubled. The searches then take O(n log n) in all.
	start, nextSearch := len(dst), uint(1<<10)
	dst = e.run(dst, ops, base)
	for len(work.tasks) > 0 {
		t := work.popAndTrace()
		if size := uint(len(dst) - start); size >= nextSearch {
			if err := work.checkEnds(size); err != nil {
				return nil, err
			}
			nextSearch = min(2*size, MaxEncoding)
		}
		dst = e.contents(dst, t.op, t.target, t.n)
	}
	return dst, nil
}

// appendTextSize writes a varint backwards, so that it can be read from the end.
func appendTextSize(dst []byte, size int) []byte {
	shift := 0
	for size>>shift >= 0x80 {
		shift += 7
	}
	dst = append(dst, byte(size>>shift))
	for shift > 0 {
		shift -= 7
		dst = append(dst, byte(size>>shift)|0x80)
	}
	return dst
}
