package file

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// Version is that of the files that are written.
const Version = 2

// Header returns the header of a file whose root has a type.
func Header(root reflect.Type) savefile.Header {
	return savefile.Header{Kind: savefile.FrozenFile, Version: Version, Type: codec.Describe(root)}
}

// scopeOf is lazy, since many values have no interface.
func scopeOf(s *layout.Schema) func() *typenames.Scope {
	return sync.OnceValue(func() *typenames.Scope { return typenames.NewScope(s.Root.Type) })
}

const blockSize = 256 << 10

// A reference starts with a head: 0 for nil, and otherwise its length and whether it
// leads to an object or is followed by its values.
func head(length int, isObject bool) uint64 { return flagged(uint64(length), isObject) + 1 }

// singletonHead is followed by an entry of the list of types. It has the length 0, and any other pointer has 1.
var singletonHead = head(0, true)

func flagged(n uint64, flag bool) uint64 {
	if flag {
		return n<<1 | 1
	}
	return n << 1
}

// The kinds of entry in the index's list of types.
const (
	typeByRoute = iota
	typeByName
	singletonByName
)

var isLittleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// swapToFile turns numbers of one width from this CPU's order to the file's, or back.
func swapToFile(numbers []byte, width uintptr) {
	if !isLittleEndian {
		for number := range slices.Chunk(numbers, int(width)) {
			slices.Reverse(number)
		}
	}
}
