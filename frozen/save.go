package frozen

import (
	"cmp"
	"encoding/binary"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Save writes v, which need not be frozen, to a file that [Load] opens in any process,
// build or later release, and on any CPU. What was shared in v is shared when it is
// loaded. Nothing may change v during the call.
//
// The file is replaced atomically and is on the disk when Save returns. After an
// error, a full disk or a crash, the old file is whole.
//
// A function, a channel or anything else that means nothing to another process must
// be nil or tagged `memyard:"drop"`, and a type in an interface must be registered.
// Otherwise the error wraps [memyard.ErrInvalidArgument] and names the field.
func Save[T any](path string, v T) error {
	return save(path, reflect.TypeFor[T](), unsafe.Pointer(xunsafe.Escaped(v)))
}

func save(path string, t reflect.Type, root unsafe.Pointer) (err error) {
	defer catch(&err)
	// The schema is not cached, so its routes lead only through types that are in this value.
	g := scan(newSchema(t, filing, true), root)
	err = savefile.WriteFile(path, fileHeader(t), func(out *savefile.Writer) error {
		w := &writer{
			graph: g, marker: marker{marks: g.marks}, out: out,
			typeNumbers: map[*layout]uint64{g.schema.root: 0}, nameNumbers: map[*layout]uint64{},
			census: map[censusKey]uint64{},
		}
		w.writeFile()
		return nil
	})
	runtime.KeepAlive(root)
	if err != nil {
		fail(err)
	}
	return nil
}

// A writer is the second walk of Save.
type writer struct {
	marker
	graph *graph
	types typeCache
	out   *savefile.Writer

	objects []savedObject // those written, and those that references have promised
	section []byte
	pending uint64 // elements of objects in section
	depth   int

	// The parts of the index.
	typeList    []byte
	typeCount   uint64
	typeNumbers map[*layout]uint64
	nameNumbers map[*layout]uint64
	census      map[censusKey]uint64 // how often each is stored inline
	sections    []uint64
}

// A savedObject is count values, or a map of count entries.
type savedObject struct {
	layout *layout
	src    unsafe.Pointer
	count  int
}

type censusKey struct {
	typeNumber uint64
	count      int
}

func (w *writer) number(n uint64) { w.section = binary.AppendUvarint(w.section, n) }

func (w *writer) writeFile() {
	w.objects = []savedObject{{w.graph.schema.root, w.graph.root, 1}}
	for i := 0; i < len(w.objects); i++ { //nolint:intrange // the list grows as it is written
		if !w.objects[i].layout.isText() {
			w.writeObject(w.objects[i])
		}
	}
	w.endSection()
	valueSections := len(w.sections)
	for _, o := range w.objects {
		if o.layout.isText() {
			w.writeObject(o)
		}
	}
	w.endSection()
	w.writeIndex(valueSections)
}

func (w *writer) writeObject(o savedObject) {
	wrote := func(elements int) {
		if w.pending += uint64(elements); len(w.section) >= sectionSize {
			w.endSection()
		}
	}
	if o.layout.role == ofMap {
		w.entries(o.layout, o.src, o.count, wrote)
		return
	}
	step := 1
	if o.layout.isPlainNumbers() {
		step = sectionSize / int(o.layout.size)
	}
	for i := 0; i < o.count; i += step {
		n := min(step, o.count-i)
		w.elements(o.layout, unsafe.Add(o.src, uintptr(i)*o.layout.size), n)
		wrote(n)
	}
}

func (w *writer) endSection() {
	if w.pending > 0 {
		w.sections, w.pending = append(w.sections, w.pending), 0
		w.writeBlock()
	}
}

func (w *writer) writeBlock() {
	if err := w.out.Block(w.section); err != nil {
		fail(err)
	}
	w.section = w.section[:0]
}

func (w *writer) writeIndex(valueSections int) {
	for _, o := range w.objects {
		w.typeNumber(o.layout)
	}
	w.number(w.typeCount)
	w.section = append(w.section, w.typeList...)
	w.number(uint64(len(w.census)))
	for _, key := range slices.SortedFunc(maps.Keys(w.census), func(a, b censusKey) int {
		return cmp.Or(cmp.Compare(a.typeNumber, b.typeNumber), cmp.Compare(a.count, b.count))
	}) {
		w.number(key.typeNumber)
		w.number(uint64(key.count))
		w.number(w.census[key])
	}
	w.number(uint64(len(w.objects) - 1))
	for _, o := range w.objects[1:] {
		w.number(w.typeNumbers[o.layout])
		w.number(uint64(o.count))
	}
	w.number(uint64(valueSections))
	for _, elements := range w.sections {
		w.number(elements)
	}
	w.writeBlock()
}

// typeNumber lists l in the index, after the types on the route to it.
func (w *writer) typeNumber(l *layout) uint64 {
	if n, ok := w.typeNumbers[l]; ok {
		return n
	}
	if l.from.parent == nil {
		return w.nameNumber(l, l.path)
	}
	parent := w.typeNumber(l.from.parent)
	w.typeList = binary.AppendUvarint(binary.AppendUvarint(append(w.typeList, typeByRoute), parent), uint64(l.from.step))
	w.typeCount++
	w.typeNumbers[l] = w.typeCount
	return w.typeCount
}

// nameNumber lists l by its registered name, as an interface needs. A route would lead
// to a type of the same structure, but perhaps not to the same type.
func (w *writer) nameNumber(l *layout, path string) uint64 {
	if n, ok := w.nameNumbers[l]; ok {
		return n
	}
	name, ok := registered().nameOf(l.typ)
	if !ok {
		refuse(path, "holds a "+l.typ.String()+", which a file needs a name for. Call frozen.Register["+l.typ.String()+
			`](), or tag the field memyard:"drop"`)
	}
	w.typeList = appendText(appendText(append(w.typeList, typeByName), name), string(codec.Describe(l.typ)))
	w.typeCount++
	w.typeNumbers[l], w.nameNumbers[l] = w.typeCount, w.typeCount
	return w.typeCount
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
