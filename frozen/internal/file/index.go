package file

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// An index is a file's last block, checked against the size of the others.
type index struct {
	types       []listedType
	scope       func() *typenames.Scope
	objects     []loadedObject
	valueBlocks []savefile.Block
	textBlocks  []savefile.Block

	// unspent is how many bytes of the file no element has spent yet. Each spends the fewest
	// that can encode it, so false counts cannot allocate more than a true file of this size would.
	unspent uint64
}

// A listedType has either a layout or a singleton.
type listedType struct {
	*layout.Layout
	isNamed   bool
	witness   uint64 // of a named one
	singleton *singleton.Named
}

// A loadedObject has no pointers, since there may be millions.
type loadedObject struct {
	at         uintptr
	count      int
	typeNumber uint32
	in         image.Destination
}

func readIndex(s *layout.Schema, file *savefile.Reader) *index {
	require(len(file.Blocks) > 0, "it has no index")
	blocks := file.Blocks[:len(file.Blocks)-1]
	x, in := &index{scope: scopeOf(s)}, &input{file: file, blocks: file.Blocks[len(blocks):]}
	for _, block := range blocks {
		x.unspent += uint64(block.Size)
	}
	in.hasMore()
	x.readTypes(s, in)
	if file.Version == 1 { // it counts what is inline
		for range 3 * in.below(in.left()/3+1) {
			in.number()
		}
	}
	x.objects = make([]loadedObject, 1+in.below(in.left()/2+1))
	x.objects[0].count = 1
	for i := 1; i < len(x.objects); i++ {
		o := &x.objects[i]
		o.typeNumber, o.count = uint32(x.layoutNumber(in)), in.below(math.MaxInt)
		x.spend(x.layoutOf(o), o.count)
	}
	firstText := in.below(len(blocks) + 1)
	x.valueBlocks, x.textBlocks = blocks[:firstText], blocks[firstText:]
	require(file.Version == 1 || !in.hasMore(), "its index goes on past its end") // version 1 counts each block's elements
	return x
}

func (x *index) layoutOf(o *loadedObject) *layout.Layout { return x.types[o.typeNumber].Layout }

func (x *index) layoutNumber(in *input) int {
	number := in.below(len(x.types))
	require(x.types[number].Layout != nil, "it takes a singleton for a type")
	return number
}

// readTypes finds all named types before it follows a route, so that one error can list all that are missing.
func (x *index) readTypes(s *layout.Schema, in *input) {
	type route struct {
		number, parent int
		step           uint64
	}
	var routes []route
	var problems codec.Problems
	x.types = []listedType{{Layout: s.Root}}
	for range in.below(in.left()) {
		var listed listedType
		switch in.below(singletonByName + 1) {
		case typeByRoute:
			routes = append(routes, route{len(x.types), in.below(len(x.types)), in.number()})
		case typeByName:
			listed = x.readNamed(s, in, &problems)
		default:
			name := in.text()
			if listed.singleton = singleton.ByName(name); listed.singleton == nil {
				problems.Add(fmt.Errorf("the file refers to the singleton %q; call frozen.RegisterSingleton for it before Load", name))
			}
		}
		x.types = append(x.types, listed)
	}
	if err := problems.Err(memyard.ErrTypeChanged); err != nil {
		layout.Fail(err)
	}
	for _, r := range routes {
		require(x.types[r.parent].Layout != nil, "it takes a singleton for a type")
		x.types[r.number].Layout = x.types[r.parent].Child(r.step)
		require(x.types[r.number].Layout != nil, "it lists a type that its root does not lead to")
	}
}

func (x *index) readNamed(s *layout.Schema, in *input, problems *codec.Problems) listedType {
	entry := codec.ListedType{Name: in.text(), Description: codec.Description(in.text())}
	scope := x.scope()
	if in.file.Version == 1 {
		scope = scope.InVersion1()
	} else {
		entry.Witness = in.number()
	}
	t, err := entry.Find(scope)
	if errors.Is(err, codec.ErrBadDescription) {
		layout.Fail(damage(err.Error()))
	} else if err != nil {
		problems.Add(err)
		return listedType{}
	}
	return listedType{Layout: s.Admit(t, t.String()), isNamed: true, witness: entry.Witness}
}

// spend is called before room is made for n values or entries.
func (x *index) spend(l *layout.Layout, n int) {
	over, least := bits.Mul64(uint64(n), max(l.LeastBytes, 1))
	require(over == 0 && least <= x.unspent, "it counts more than its blocks could hold")
	x.unspent -= least

	unit := l.Size
	if l.Role == layout.OfMap {
		unit = 4 * (l.Key.Size + l.Elem.Size + 1) // a table may be less than half full
	}
	if over, size := bits.Mul64(uint64(n), uint64(unit)); over != 0 || size > min(math.MaxInt/2, 1<<48) {
		image.FailTooLarge()
	}
}
