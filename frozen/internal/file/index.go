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
)

// An index is a file's last block, checked against the size of the others.
type index struct {
	types       []listedType
	objects     []loadedObject
	valueBlocks []savefile.Block
	textBlocks  []savefile.Block

	// unclaimed is how many bytes of the file no element has a claim on. Each claims the fewest
	// that can encode it, so false counts cannot allocate more than a true file of this size would.
	unclaimed uint64
}

// A listedType has either a layout or a singleton.
type listedType struct {
	*layout.Layout
	isNamed   bool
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
	x, in := new(index), &input{file: file, blocks: file.Blocks[len(blocks):]}
	for _, block := range blocks {
		x.unclaimed += uint64(block.Size)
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
		x.claim(x.layoutOf(o), o.count)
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

func (x *index) readTypes(s *layout.Schema, in *input) {
	x.types = []listedType{{Layout: s.Root}}
	for range in.below(in.left()) {
		var listed listedType
		switch in.below(singletonByName + 1) {
		case typeByRoute:
			listed.Layout = x.types[x.layoutNumber(in)].Child(in.number())
			require(listed.Layout != nil, "it lists a type that its root does not lead to")
		case typeByName:
			listed.Layout, listed.isNamed = layoutNamed(s, in.text(), codec.Description(in.text())), true
		default:
			name := in.text()
			if listed.singleton = singleton.ByName(name); listed.singleton == nil {
				layout.Fail(fmt.Errorf("%w: the file refers to the singleton %q; call frozen.RegisterSingleton for it before Load", memyard.ErrTypeChanged, name))
			}
		}
		x.types = append(x.types, listed)
	}
}

func layoutNamed(s *layout.Schema, name string, saved codec.Description) *layout.Layout {
	t := registered().typeNamed(name)
	if t == nil {
		layout.Fail(fmt.Errorf("%w: the file holds a %q in an interface; call frozen.Register or RegisterName for that type before Load",
			memyard.ErrTypeChanged, name))
	}
	if err := codec.Compare(saved, codec.Describe(t)); errors.Is(err, memyard.ErrTypeChanged) {
		layout.Fail(fmt.Errorf("%v, in an interface: %w", t, err))
	} else if err != nil {
		layout.Fail(damage(err.Error()))
	}
	return s.Admit(t, t.String())
}

// claim is called before room is made for n values or entries.
func (x *index) claim(l *layout.Layout, n int) {
	over, least := bits.Mul64(uint64(n), max(l.LeastBytes, 1))
	require(over == 0 && least <= x.unclaimed, "it counts more than its blocks could hold")
	x.unclaimed -= least

	unit := l.Size
	if l.Role == layout.OfMap {
		unit = 4 * (l.Key.Size + l.Elem.Size + 1) // a table may be less than half full
	}
	if over, size := bits.Mul64(uint64(n), uint64(unit)); over != 0 || size > min(math.MaxInt/2, 1<<48) {
		image.FailTooLarge()
	}
}
