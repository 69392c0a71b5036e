//go:build !purego

package stored

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"runtime"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/testkit"
)

// relist makes a file list the type now in place of was, and gives it sound checksums.
func relist(path string, was, now reflect.Type) string {
	entry := func(t reflect.Type) []byte {
		return codec.ListedType{Name: typenames.Of(t), Description: codec.Describe(t)}.Append(nil)
	}
	le, file := binary.LittleEndian, must(os.ReadFile(path))
	var blocks [][]byte
	for rest := file[18:]; len(rest) > 8; {
		end := 8 + le.Uint32(rest)
		blocks, rest = append(blocks, bytes.Replace(rest[8:end], entry(was), entry(now), 1)), rest[end:]
	}
	header := savefile.Header{Kind: savefile.Kind(le.Uint16(file[10:])), Version: le.Uint16(file[12:]), Type: codec.Description(blocks[0])}
	check(savefile.WriteFile(path, header, func(w *savefile.Writer) (err error) {
		for _, block := range blocks[1:] {
			err = errors.Join(err, w.Block(block))
		}
		return err
	}))
	return path
}

// readRelisted saves v in each kind of file, and returns the errors of reading those after [relist].
func readRelisted[V any](t *testing.T, v V, was, now reflect.Type) []error {
	_, err := frozen.Load[V](relist(frozenFile(t, v), was, now), frozen.Options{})
	errs := []error{err}
	for _, kind := range kinds {
		c := open[V](t, kind, nil)
		check(c.Set(1, v))
		errs = append(errs, c.Restore(relist(saved(t, c), was, now)))
	}
	return errs
}

func TestAFileThatAsksForAHugeTypeAllocatesLittle(t *testing.T) {
	testkit.Isolate(t, func() {
		type holder struct {
			Any  any
			Cast *[1 << 28]byte // as programs have for casts
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, err := range readRelisted(t, holder{Any: [1]byte{}}, reflect.TypeFor[[1]byte](), reflect.TypeFor[[1 << 28]byte]()) {
			testkit.WantError(t, err, memyard.ErrBadFile, "damaged")
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Errorf("reading allocated %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	})
}

func TestAFileWithAKeyThatCannotBeHashedIsRefused(t *testing.T) {
	type pair struct{ A, B any }
	for _, now := range []reflect.Type{reflect.TypeFor[[0][]int](), reflect.TypeFor[[0][1][]int]()} {
		for _, key := range []any{[0][1]int{}, pair{1, [1]any{[0][1]int{}}}} {
			for _, err := range readRelisted(t, struct {
				Map  map[any]int
				Pair pair
			}{Map: map[any]int{key: 1}}, reflect.TypeFor[[0][1]int](), now) {
				testkit.WantError(t, err, memyard.ErrBadFile, "damaged")
			}
		}
	}
}
