package frozen

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
)

// docs/file-format.md describes the format. In short, a file is a list of objects,
// each an array or a map, and the root is the first. What only one reference leads
// to is stored inline, where that reference is. Anything shared, large or deep is an
// object. The objects' elements are cut into sections, which can be read in parallel,
// and an index at the end gives the size of everything before any of it is read.

const formatVersion = 1

func fileHeader(root reflect.Type) savefile.Header {
	return savefile.Header{Kind: savefile.FrozenFile, Version: formatVersion, Type: codec.Describe(root)}
}

const (
	// mostDepth is how many inline values may lie inside each other.
	mostDepth = 64

	sectionSize = 256 << 10
)

// A reference starts with a head: 0 for nil, and otherwise its length and whether it
// leads to an object or is followed by its values.
func head(length int, isObject bool) uint64 { return flagged(uint64(length), isObject) + 1 }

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
