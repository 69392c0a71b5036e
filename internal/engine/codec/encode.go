package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An encoder holds the state of one call to Append.
type encoder struct {
	textSize int // of all the strings so far
	depth    int // how many interfaces hold the value at hand
	inKey    bool

	// end is the most that the length of dst may become. Every loop stops once it is passed,
	// so a failure makes it negative.
	end int
	err error

	types    *Types    // nil unless the type has interfaces
	work     *workList // nil unless the type may share
	unlisted *unlisted
}

// ErrOverLimit means that an encoding would be longer than its caller allows.
var ErrOverLimit = errors.New("the encoding is over the limit")

// encode appends the encoding of the value at p, which may take limit bytes.
func (c *compiled) encode(dst []byte, p unsafe.Pointer, types *Types, limit int) ([]byte, error) {
	if (c.isUnbounded || c.hasInterfaces) && limit > MaxEncoding {
		return c.encodeUnlimited(dst, p, types)
	}
	var e encoder
	e.end, e.types = len(dst)+min(limit, math.MaxInt-len(dst)), types
	var longer []byte
	if c.mayShare {
		longer = e.runWatched(dst, c.program, p)
	} else {
		longer = e.run(dst, c.ops, p)
	}
	if u := e.unlisted; u != nil && e.err == nil {
		return dst, fmt.Errorf("in %s: %w", u.first.subject(), u.Err(memyard.ErrInvalidArgument))
	}
	if len(longer) > e.end {
		return dst, cmp.Or(e.err, ErrOverLimit)
	}
	if c.hasStrings {
		longer = appendTextSize(longer, e.textSize)
	}
	return longer, nil
}

// encodeUnlimited still ends, for a small value that has a huge encoding.
func (c *compiled) encodeUnlimited(dst []byte, p unsafe.Pointer, types *Types) ([]byte, error) {
	dst, err := c.encode(dst, p, types, MaxEncoding)
	if errors.Is(err, ErrOverLimit) {
		err = fmt.Errorf("%w: the value takes 2 GiB or more; a string, or a struct in an interface, is stored once for each place that has it",
			memyard.ErrInvalidArgument)
	}
	return dst, err
}

// fail keeps the first error.
func (e *encoder) fail(err error) { e.err, e.end = cmp.Or(e.err, err), -1 }

// grow makes room for n more bytes, or fails if they would pass the limit. It doubles, since
// append's smaller steps would allocate five times the limit before they reached it.
func (e *encoder) grow(dst []byte, n int) []byte {
	if n > e.end-len(dst) {
		e.end = -1
		return dst
	}
	return slices.Grow(dst, max(n, min(len(dst), e.end-len(dst))))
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
			if s := *(*string)(p); isShort(s, dst) {
				dst = e.shortString(dst, s)
			} else {
				dst = e.string(dst, s)
			}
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
			target := *(*unsafe.Pointer)(p)
			if o.mustBeNil && target != nil {
				e.fail(o.startsBuffer())
			}
			dst = e.reference(dst, o, target, 1)
		case opMap:
			m := *(*unsafe.Pointer)(p)
			dst = e.reference(dst, o, m, mapLen(o, m))
		case opInterface:
			dst = e.boxed(dst, o, (*xunsafe.Interface)(p))
		case opSizeCache, opExtensions, opLazyFields:
			dst = e.messageField(dst, o, p)
		default:
			dst = appendScalar(dst, o.kind, p)
		}
	}
	return dst
}

func (o *op) startsBuffer() error {
	return fmt.Errorf("%w: %s may point to more than one byte, and its type does not say how many; give a memyard.Codec",
		memyard.ErrInvalidArgument, o.subject())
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

// isShort and shortString are the common case of string, and are small enough to be inlined.
func isShort(s string, dst []byte) bool { return len(s) < min(0x80, cap(dst)-len(dst)) }

func (e *encoder) shortString(dst []byte, s string) []byte {
	at := len(dst)
	dst = dst[:at+1+len(s)]
	dst[at] = byte(len(s))
	e.textSize += copy(dst[at+1:], s)
	return dst
}

func (e *encoder) string(dst []byte, s string) []byte {
	if len(s) >= cap(dst)-len(dst) {
		if dst = e.grow(dst, len(s)+1); e.end < 0 {
			return dst
		}
	}
	e.textSize += len(s)
	return appendString(dst, s)
}

// reference appends zero for nil, or else one for a pointer and the length plus one for a slice
// or map. The n elements at target follow now, or are deferred.
func (e *encoder) reference(dst []byte, o *op, target unsafe.Pointer, n int) []byte {
	if target == nil {
		return append(dst, 0)
	}
	if e.work != nil {
		if longer, isDone := e.watch(dst, o, target, n); isDone {
			return longer
		}
	}
	if o.kind == opPointer {
		dst = append(dst, 1)
	} else {
		dst = binary.AppendUvarint(dst, uint64(n)+1)
	}
	switch {
	case n == 0:
		return dst
	case o.kind == opStrings:
		return e.elements(dst, o, target, n)
	case o.defersAt(e.depth):
		e.work.push(o, target, n)
		return dst
	default:
		return e.contents(dst, o, target, n)
	}
}

func (e *encoder) contents(dst []byte, o *op, target unsafe.Pointer, n int) []byte {
	if least := n * o.entrySize; least > cap(dst)-len(dst) {
		dst = e.grow(dst, least)
	}
	switch {
	case len(dst) > e.end:
		return dst
	case o.hasFiller:
		return append(dst, make([]byte, n)...)
	case o.kind == opMap:
		return e.entries(dst, o, target)
	default:
		return e.elements(dst, o, target, n)
	}
}

func (e *encoder) elements(dst []byte, o *op, first unsafe.Pointer, n int) []byte {
	switch elem := o.elem; {
	case elem.isDense:
		return append(dst, bytesAt(first, uintptr(n)*elem.size)...)
	case elem.isString:
		for _, s := range unsafe.Slice((*string)(first), n) {
			if isShort(s, dst) {
				dst = e.shortString(dst, s)
			} else {
				dst = e.string(dst, s)
			}
		}
	default:
		for i := uintptr(0); i < uintptr(n) && len(dst) <= e.end; i++ {
			dst = e.run(dst, elem.ops, unsafe.Add(first, i*elem.size))
		}
	}
	return dst
}

// runAll is run, followed by all that it has deferred.
func (e *encoder) runAll(dst []byte, ops []op, base unsafe.Pointer) []byte {
	dst = e.run(dst, ops, base)
	for len(e.work.tasks) > 0 && len(dst) <= e.end {
		t := e.work.pop()
		dst = e.contents(dst, t.op, t.target, t.n)
	}
	return dst
}

// messageField handles a field of the protobuf library's own.
func (e *encoder) messageField(dst []byte, o *op, p unsafe.Pointer) []byte {
	switch o.kind {
	case opSizeCache:
		return le.AppendUint32(dst, 0)
	case opLazyFields:
		o.message.DecodeLazyFields(xunsafe.NoEscape(p)) // Append has seen to it that p is on the heap
		return dst
	}
	if m := *(*unsafe.Pointer)(p); m != nil && reflect.NewAt(o.typ, unsafe.Pointer(new(m))).Elem().Len() > 0 {
		e.fail(fmt.Errorf("%w: %s has protobuf extensions, which only that library can read; "+
			"give a memyard.Codec that calls proto.MarshalOptions.MarshalAppend and proto.Unmarshal", memyard.ErrInvalidArgument, o.field))
	}
	return append(dst, 0)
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
