package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An interface is the number of its value's type, or zero for nil, and then that value. The
// value is never deferred, since it may be part of a map's key.

// MostNesting is how many interfaces may hold each other. Pointers, slices and maps start the
// count anew, so only structs and arrays that hold interfaces, and lie in them, can reach it.
const MostNesting = 10_000

var errTooDeep = fmt.Errorf("%w: the value has more than %d interfaces inside each other; let some of them hold pointers",
	memyard.ErrInvalidArgument, MostNesting)

func (e *encoder) boxed(dst []byte, o *op, i *xunsafe.Interface) []byte {
	if i.Type == nil || len(dst) > e.end {
		return append(dst, 0)
	}
	t := e.types.known.Load().byWord[i.Type]
	if t == nil {
		if t = e.meet(o, i.Type); t == nil {
			return dst
		}
	}
	if e.depth == MostNesting {
		e.fail(errTooDeep)
		return dst
	}
	value := i.Data
	if t.isDirect {
		value = unsafe.Pointer(&i.Data)
	}
	e.depth++
	dst = e.run(binary.AppendUvarint(dst, uint64(t.number)), t.ops, value)
	e.depth--
	return dst
}

// unlisted has the types of one value that no file could list. Encoding goes on past them, so that
// one error can tell all.
type unlisted struct {
	Problems
	byWord map[unsafe.Pointer]*dynamicType
	first  *op
}

// meet returns the type in o's interface, whose first word is new to the container, or else fails.
func (e *encoder) meet(o *op, word unsafe.Pointer) *dynamicType {
	if e.unlisted != nil && e.unlisted.byWord[word] != nil {
		return e.unlisted.byWord[word]
	}
	t, err := e.types.add(reflect.NewAt(o.typ, unsafe.Pointer(&xunsafe.Interface{Type: word})).Elem().Elem().Type(), word)
	if t == nil {
		e.fail(fmt.Errorf("in %s: %w", o.subject(), err))
	} else if err != nil {
		if e.unlisted == nil {
			e.unlisted = &unlisted{byWord: map[unsafe.Pointer]*dynamicType{}, first: o}
		}
		e.unlisted.byWord[word] = t
		e.unlisted.Add(err)
	}
	return t
}

func (d *decoder) boxed(at int, o *op, i *xunsafe.Interface) int {
	number, at := d.length(at)
	if number == 0 {
		return at
	}
	if d.depth == MostNesting {
		return failed
	}
	if o.isAny && number <= typeInt64 && d.memory == nil {
		return d.basic(at, number, (*any)(unsafe.Pointer(i)))
	}
	t := d.dynamicType(number)
	if t == nil || t.minSize > d.unmatched {
		return failed
	}
	word := t.anyWord
	if !o.isAny || t.needsCheck {
		if word, d.err = d.types.wordFor(t, o); d.err != nil {
			return failed
		}
	}
	d.depth++
	if i.Type = word; t.isDirect {
		at = d.run(at, t.ops, unsafe.Pointer(&i.Data))
	} else {
		d.unmatched -= t.minSize
		i.Data = d.makeTarget(t.typ)
		at = d.run(at, t.ops, i.Data)
	}
	d.depth--
	return at
}

// basic spares the commonest types their programs, and the allocation where Go needs none.
func (d *decoder) basic(at, number int, p *any) int {
	switch src := d.src[at:]; {
	case number == typeString:
		var s string
		next, ok := d.shortString(at, &s)
		if !ok {
			next = d.string(at, &s)
		}
		*p = s
		return next
	case number == typeBool && len(src) >= 1 && src[0] <= 1:
		*p = src[0] == 1
		return at + 1
	case number == typeBool || len(src) < 8:
		return failed
	case number == typeFloat64:
		*p = math.Float64frombits(le.Uint64(src))
	case number == typeInt64:
		*p = int64(le.Uint64(src))
	case int64(int(le.Uint64(src))) != int64(le.Uint64(src)):
		d.err = errTooWide
		return failed
	default:
		*p = int(le.Uint64(src))
	}
	return at + 8
}

// dynamicType returns the type with a number, which is not zero, or else nil.
func (d *decoder) dynamicType(number int) *dynamicType {
	if d.types == nil {
		return nil
	}
	all := d.types.known.Load().byNumber
	if number >= len(all) {
		return nil
	}
	if all[number] == nil {
		d.err = d.types.unknown
	}
	return all[number]
}
