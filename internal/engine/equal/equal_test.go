package equal

import (
	"math"
	"reflect"
	"runtime"
	"testing"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Each of many keys with the same bytes would be looked for among all the others.
func TestRepeatedKeysAreNotSearched(t *testing.T) {
	type entry struct {
		key  float64
		elem int64
	}
	l := layout.SchemaOf(reflect.TypeFor[map[float64]int64](), layout.Purpose{Job: layout.Interning}, nil).Root.Ops[0].Elem
	for _, areNaN := range []bool{false, true} {
		m, entries := *xunsafe.Escaped(map[float64]int64{}), []entry(nil)
		for i := range int64(1000) {
			e := entry{float64(i), i}
			if areNaN {
				e.key = math.NaN()
			}
			m[e.key], entries = e.elem, append(entries, e)
		}
		isMatch := Entries{l, uintptr(unsafe.Pointer(&entries[0])), len(entries)}.Match(reflect.ValueOf(m).UnsafePointer())
		if runtime.KeepAlive(entries); isMatch == areNaN {
			t.Errorf("with NaN %t, Match gave %t", areNaN, isMatch)
		}
	}
}
