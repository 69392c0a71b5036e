package frozen

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
)

// A fileIndex is a file's last block, checked against the size of the others.
type fileIndex struct {
	types     []listedType
	objects   []loadedObject
	sections  []section // those of values, and then those of text
	firstText int
	cost      costs
	hasMaps   bool

	// What the elements that are still to be counted may take of the file at least.
	spareBytes uint64
}

type listedType struct {
	*layout
	isNamed bool
}

// A loadedObject has no pointers, since there may be millions.
type loadedObject struct {
	addr       uintptr
	count      int
	typeNumber uint32
	lateMap    uint32 // for a map with entries, its place among the late maps
}

// A section starts at an element of an object, and has so many elements of that object
// and of the later ones of its class.
type section struct {
	object, first int
	elements      uint64
}

// damage is the cause of a failure that the file's contents are to blame for.
type damage string

func (d damage) Error() string { return string(d) }

func require(holds bool, otherwise damage) {
	if !holds {
		fail(otherwise)
	}
}

// An input is the unread rest of a block.
type input struct{ rest []byte }

func (in *input) number() uint64 {
	if len(in.rest) > 0 && in.rest[0] < 0x80 {
		n := in.rest[0]
		in.rest = in.rest[1:]
		return uint64(n)
	}
	return in.longNumber()
}

func (in *input) longNumber() uint64 {
	n, size := binary.Uvarint(in.rest)
	require(size > 0, "a number is cut off or too large")
	in.rest = in.rest[size:]
	return n
}

// below reads a number that must be less than limit.
func (in *input) below(limit int) int {
	n := in.number()
	require(n < uint64(limit), "a count or a reference is out of range")
	return int(n)
}

func (in *input) take(n uintptr) []byte {
	require(n <= uintptr(len(in.rest)), "a length goes past the end of its block")
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *input) text() string { return string(in.take(uintptr(in.below(math.MaxInt)))) }

func readIndex(s *schema, file *savefile.Reader) *fileIndex {
	require(len(file.Blocks) > 0, "it has no index")
	sectionBlocks := file.Blocks[:len(file.Blocks)-1]
	data, err := file.Read(file.Blocks[len(sectionBlocks)], nil)
	if err != nil {
		fail(err)
	}
	x, in := new(fileIndex), &input{data}
	for _, block := range sectionBlocks {
		x.spareBytes += 2 * uint64(block.Size) // the one byte of an empty map is counted twice
	}
	x.readTypes(s, in)
	for range in.below(len(in.rest)) {
		l := x.types[in.below(len(x.types))].layout
		x.count(l, in.below(math.MaxInt), in.number())
	}
	x.objects = make([]loadedObject, 1+in.below(len(in.rest)/2+1))
	x.objects[0].count = 1
	for i := 1; i < len(x.objects); i++ {
		o := &x.objects[i]
		o.typeNumber, o.count = uint32(in.below(len(x.types))), in.below(math.MaxInt)
		x.count(x.types[o.typeNumber].layout, o.count, 1)
	}
	x.firstText = in.below(len(sectionBlocks) + 1)
	x.readSections(in, x.firstText, false)
	x.readSections(in, len(sectionBlocks)-x.firstText, true)
	require(len(in.rest) == 0, "its index goes on past its end")
	return x
}

func (x *fileIndex) readTypes(s *schema, in *input) {
	x.types = []listedType{{layout: s.root}}
	for range in.below(len(in.rest)) {
		if in.below(typeByName+1) == typeByName {
			x.types = append(x.types, listedType{namedLayout(s, in.text(), codec.Description(in.text())), true})
			continue
		}
		l := x.types[in.below(len(x.types))].child(in.number())
		require(l != nil, "it lists a type that its root does not lead to")
		x.types = append(x.types, listedType{layout: l})
	}
}

func namedLayout(s *schema, name string, saved codec.Description) *layout {
	t := registered().typeNamed(name)
	if t == nil {
		fail(fmt.Errorf("%w: the file holds a %q in an interface; call frozen.Register or RegisterName for that type before Load",
			memyard.ErrTypeChanged, name))
	}
	if err := codec.Compare(saved, codec.Describe(t)); errors.Is(err, memyard.ErrTypeChanged) {
		fail(fmt.Errorf("%v, in an interface: %w", t, err))
	} else if err != nil {
		fail(damage(err.Error()))
	}
	return s.admit(t, t.String())
}

// count adds so many arrays or maps of n elements to the cost, if the file is long
// enough to hold them.
func (x *fileIndex) count(l *layout, n int, times uint64) {
	over, each := bits.Mul64(uint64(max(n, 1)), max(l.leastBytes, 1))
	if n == 0 {
		each = 1
	}
	overAll, all := bits.Mul64(each, times)
	require(over == 0 && overAll == 0 && each <= x.spareBytes && all <= x.spareBytes, "its index counts more than its blocks could hold")
	x.spareBytes -= all

	x.hasMaps = x.hasMaps || l.role == ofMap
	l.checkAmount(n)
	var one costs
	one.add(l, l.amount(n))
	if over, size := bits.Mul64(one.total(), times); over != 0 || size > mostBytes || x.cost.total() > mostBytes {
		failTooLarge()
	}
	x.cost = x.cost.plus(costs{one.readOnly * times, one.writable * times})
}

// readSections finds where each section of one class starts. Together they must have
// every element once, so no two workers write to the same bytes.
func (x *fileIndex) readSections(in *input, count int, isText bool) {
	at := section{}
	skipDone := func() bool {
		for ; at.object < len(x.objects); at.object, at.first = at.object+1, 0 {
			if o := &x.objects[at.object]; at.first < o.count && x.types[o.typeNumber].isText() == isText {
				return true
			}
		}
		return false
	}
	for range count {
		skipDone()
		at.elements = in.number()
		x.sections = append(x.sections, at)
		for left := at.elements; left > 0; {
			require(skipDone(), "its sections have more elements than its objects")
			n := min(left, uint64(x.objects[at.object].count-at.first))
			at.first, left = at.first+int(n), left-n
		}
	}
	require(!skipDone(), "its sections have fewer elements than its objects")
}
