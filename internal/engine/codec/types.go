package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Types numbers the types in the interfaces of one container, or of one file. A container's
// grow as it meets them. Any goroutine may call it.
type Types struct {
	scope *typenames.Scope // nil if any type will do
	known atomic.Pointer[knownTypes]
	mu    sync.Mutex // of those who replace known

	unknown error // says what is wrong with the types of a file that this program lacks
}

// knownTypes is read without a lock, and copied for each addition.
type knownTypes struct {
	byNumber []*dynamicType                  // nil for 0, and for those that the program lacks
	byWord   map[unsafe.Pointer]*dynamicType // by the first word of an interface that holds it
	words    map[holding]unsafe.Pointer
}

// A holding is a type in an interface type.
type holding struct {
	number int
	holder uintptr
}

type dynamicType struct {
	compiled
	number     int
	anyWord    unsafe.Pointer
	isDirect   bool // an interface holds it in its data word
	needsCheck bool // a file has listed it, so the program may lack its methods
	listed     ListedType
}

// The types of JSON's trees, and two more, have fixed numbers. A file lists the others.
const (
	typeBool = iota + 1
	typeString
	typeFloat64
	typeInt
	typeInt64
	typeSlice
	typeMap
	firstListed
)

var fixedTypes = sync.OnceValue(func() *knownTypes {
	known := &knownTypes{byNumber: make([]*dynamicType, firstListed), byWord: map[unsafe.Pointer]*dynamicType{}, words: map[holding]unsafe.Pointer{}}
	for number, value := range map[int]any{
		typeBool: false, typeString: "", typeFloat64: 0.0, typeInt: 0, typeInt64: int64(0), typeSlice: []any{}, typeMap: map[string]any{},
	} {
		t, _ := newDynamicType(reflect.TypeOf(value), number) // none of these is refused
		known.byNumber[number], known.byWord[t.anyWord] = t, t
	}
	return known
})

func newTypes(scope *typenames.Scope) *Types {
	types := &Types{scope: scope}
	types.known.Store(fixedTypes())
	return types
}

func newDynamicType(t reflect.Type, number int) (*dynamicType, error) {
	if layout.StandsForMore(t) {
		return nil, fmt.Errorf("%w: a %v in an interface may be the start of a longer buffer, whose size is not known; store what you need from it",
			memyard.ErrInvalidArgument, t)
	}
	c, err := compile(t, false)
	if err != nil {
		return nil, err
	}
	return &dynamicType{compiled: c, number: number, anyWord: TypeWord(t, reflect.TypeFor[any]()), isDirect: xunsafe.IsStoredDirectly(t)}, nil
}

// TypeWord returns the first word of a variable of the interface type holder that holds a t.
func TypeWord(t, holder reflect.Type) unsafe.Pointer {
	// Only the type of this value is read. reflect.Zero would allocate a t, and a file may name a huge array.
	var typeOnly any
	*(*xunsafe.Interface)(unsafe.Pointer(&typeOnly)) = xunsafe.Interface{Type: reflect.ValueOf(t).UnsafePointer(), Data: unsafe.Pointer(&noElements)}
	variable := reflect.New(holder)
	variable.Elem().Set(reflect.ValueOf(typeOnly))
	return (*xunsafe.Interface)(variable.UnsafePointer()).Type
}

// add returns a type beside its error if all that is wrong is that a file could not list it.
func (ts *Types) add(typ reflect.Type, word unsafe.Pointer) (t *dynamicType, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	known := *ts.known.Load()
	if i := slices.IndexFunc(known.byNumber, func(t *dynamicType) bool { return t != nil && t.typ == typ }); i >= 0 {
		t = known.byNumber[i]
	} else {
		if t, err = newDynamicType(typ, len(known.byNumber)); err != nil {
			return nil, err
		}
		if ts.scope != nil {
			if t.listed, err = listWithoutWitness(ts.scope, typ); err != nil {
				return t, err
			}
		}
		known.byNumber = append(slices.Clip(known.byNumber), t)
	}
	known.byWord = maps.Clone(known.byWord)
	known.byWord[word] = t
	ts.known.Store(&known)
	return t, nil
}

// wordFor returns the first word of o's interface when it holds a t.
func (ts *Types) wordFor(t *dynamicType, o *op) (unsafe.Pointer, error) {
	key := holding{t.number, xunsafe.TypeIDOf(o.typ)}
	if word := ts.known.Load().words[key]; word != nil {
		return word, nil
	}
	var scope *typenames.Scope
	if t.needsCheck {
		scope = ts.scope
	}
	if err := CheckHolder(scope, t.typ, t.listed.Witness, o.typ); err != nil {
		return nil, fmt.Errorf("%w: %s %w", memyard.ErrTypeChanged, o.subject(), err)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	known := *ts.known.Load()
	known.words = maps.Clone(known.words)
	known.words[key] = TypeWord(t.typ, o.typ)
	ts.known.Store(&known)
	return known.words[key], nil
}

// numberOf returns the number of the type that has a program, or 0.
func (ts *Types) numberOf(p *program) int {
	if ts == nil {
		return 0
	}
	return max(0, slices.IndexFunc(ts.known.Load().byNumber, func(t *dynamicType) bool { return t != nil && t.program == p }))
}

func (ts *Types) hasListed() bool { return ts != nil && len(ts.known.Load().byNumber) > firstListed }

func (ts *Types) list() []byte {
	if ts == nil {
		return []byte{0}
	}
	listed := ts.known.Load().byNumber[firstListed:]
	block := binary.AppendUvarint(nil, uint64(len(listed)))
	for _, t := range listed {
		entry := t.listed
		if again, err := listWithoutWitness(ts.scope, t.typ); err == nil { // it may have been given a name since
			entry = again
		}
		entry.Witness = ts.scope.Witness(t.typ)
		block = entry.Append(block)
	}
	return block
}

var errBadList = errors.New("its list of types is malformed")

// read returns the types of a file. One that the program lacks is an error only where a value
// has it, since a container goes on listing the types of entries that have gone.
func (ts *Types) read(block []byte) (*Types, error) {
	r := fieldReader{src: block}
	var listed []ListedType
	for count := r.length(); count > 0 && !r.bad; count-- {
		listed = append(listed, ListedType{string(r.bytes()), Description(r.bytes()), r.number(1<<64 - 1)})
	}
	if block != nil && (r.bad || r.at != len(block) || ts == nil && len(listed) > 0) {
		return nil, errBadList
	}
	if ts == nil {
		return ts, nil
	}
	file, known := &Types{scope: ts.scope}, *fixedTypes()
	known.byNumber = slices.Clip(known.byNumber)
	var problems Problems
	for _, entry := range listed {
		var t *dynamicType
		typ, err := entry.Find(ts.scope)
		if err == nil {
			t, err = newDynamicType(typ, len(known.byNumber))
		}
		if errors.Is(err, ErrBadDescription) {
			return nil, err
		} else if problems.Add(err); err == nil {
			t.needsCheck, t.listed = true, entry
		}
		known.byNumber = append(known.byNumber, t)
	}
	file.unknown = problems.Err(memyard.ErrTypeChanged)
	file.known.Store(&known)
	return file, nil
}
