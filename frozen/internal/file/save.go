package file

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// Save writes a graph to a file. Its schema must be new, so that the routes lead only
// through types that are in this value.
func Save(path string, g *walk.Graph) error {
	defer runtime.KeepAlive(g.Root)
	return savefile.WriteFile(path, Header(g.Schema.Root.Type), func(out *savefile.Writer) error {
		w := &writer{
			g: g, out: out, standards: standards{}, zeros: map[*layout.Layout]unsafe.Pointer{},
			typeNumbers: map[*layout.Layout]uint64{g.Schema.Root: 0}, nameNumbers: map[*layout.Layout]uint64{},
			singletonNumbers: map[*singleton.Named]uint64{}, scope: scopeOf(g.Schema),
		}
		w.writeFile()
		return nil
	})
}

// A writer is the second walk of Save.
type writer struct {
	g         *walk.Graph
	out       *savefile.Writer
	standards standards
	zeros     map[*layout.Layout]unsafe.Pointer // a zero value of each type with a dropped field

	objects []savedObject // those written, and those that references have promised
	block   []byte
	blocks  int
	depth   int

	lossyBoxes int // so far; a key that adds to them may load as another

	// The index's list of types.
	typeList         []byte
	typeCount        uint64
	typeNumbers      map[*layout.Layout]uint64
	nameNumbers      map[*layout.Layout]uint64
	singletonNumbers map[*singleton.Named]uint64
	recentNames      [16]namedLayout
	scope            func() *typenames.Scope
	problems         codec.Problems // with names, which are all told at the end
	firstProblem     string
}

type namedLayout struct {
	layout *layout.Layout
	number uint64
}

// A savedObject is count values, or a map of count entries.
type savedObject struct {
	layout *layout.Layout
	src    unsafe.Pointer
	count  int
}

// standards spares a walk the search for each standard type's encoding.
type standards map[*layout.Op]*codec.Standard

func (s standards) of(o *layout.Op) *codec.Standard {
	standard := s[o]
	if standard == nil {
		standard = codec.StandardOf(o.Type)
		s[o] = standard
	}
	return standard
}

func (w *writer) number(n uint64) { w.block = binary.AppendUvarint(w.block, n) }

func (w *writer) writeFile() {
	w.objects = []savedObject{{w.g.Schema.Root, w.g.Root, 1}}
	for i := 0; i < len(w.objects); i++ { //nolint:intrange // the list grows as it is written
		if !w.objects[i].layout.IsText() {
			w.contents(w.objects[i])
		}
	}
	w.endBlock()
	valueBlocks := w.blocks
	for _, o := range w.objects {
		if o.layout.IsText() {
			w.contents(o)
		}
	}
	w.endBlock()
	w.writeIndex(valueBlocks)
}

// endBlockIfFull is called between values, and between the numbers or bytes of a run.
func (w *writer) endBlockIfFull() {
	if len(w.block) >= blockSize {
		w.endBlock()
	}
}

func (w *writer) endBlock() {
	if len(w.block) == 0 {
		return
	}
	if err := w.out.Block(w.block); err != nil {
		layout.Fail(err)
	}
	w.block = w.block[:0]
	w.blocks++
}

func (w *writer) writeIndex(valueBlocks int) {
	for _, o := range w.objects {
		w.typeNumber(o.layout)
	}
	if err := w.problems.Err(memyard.ErrInvalidArgument); err != nil {
		layout.Fail(fmt.Errorf("%w. %s", err, w.firstProblem))
	}
	w.number(w.typeCount)
	w.block = append(w.block, w.typeList...)
	w.number(uint64(len(w.objects) - 1))
	for _, o := range w.objects[1:] {
		w.number(w.typeNumbers[o.layout])
		w.number(uint64(o.count))
	}
	w.number(uint64(valueBlocks))
	w.endBlock()
}

// typeNumber lists l in the index, after the types on the route to it.
func (w *writer) typeNumber(l *layout.Layout) uint64 {
	if n, ok := w.typeNumbers[l]; ok {
		return n
	}
	if l.From.Parent == nil {
		return w.nameNumber(l, l.Path)
	}
	parent := w.typeNumber(l.From.Parent)
	w.typeList = binary.AppendUvarint(binary.AppendUvarint(append(w.typeList, typeByRoute), parent), uint64(l.From.Step))
	w.typeCount++
	w.typeNumbers[l] = w.typeCount
	return w.typeCount
}

// nameNumber lists l by its name, as an interface needs. A route would lead
// to a type of the same structure, but perhaps not to the same type.
func (w *writer) nameNumber(l *layout.Layout, path string) uint64 {
	recent := &w.recentNames[l.ID%uint32(len(w.recentNames))]
	if recent.layout != l {
		if w.nameNumbers[l] == 0 {
			w.listByName(l, path)
		}
		*recent = namedLayout{l, w.nameNumbers[l]}
	}
	return recent.number
}

func (w *writer) listByName(l *layout.Layout, path string) {
	listed, err := codec.List(w.scope(), l.Type)
	if err != nil {
		w.problems.Add(err)
		w.firstProblem = cmp.Or(w.firstProblem, "The first is at "+path+", and SaveWith leaves it out with the rule "+layout.Drop.For(layout.TypeName(l.Type)))
	}
	w.typeList = listed.Append(append(w.typeList, typeByName))
	w.typeCount++
	w.typeNumbers[l], w.nameNumbers[l] = w.typeCount, w.typeCount
}

func (w *writer) singletonNumber(s *singleton.Named) uint64 {
	if w.singletonNumbers[s] == 0 {
		w.typeList = appendText(append(w.typeList, singletonByName), s.Name)
		w.typeCount++
		w.singletonNumbers[s] = w.typeCount
	}
	return w.singletonNumbers[s]
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
