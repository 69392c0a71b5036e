//go:build jemalloc && cgo

package misuse

import (
	"go/build"
	"testing"

	"github.com/memyard/memyard/jemalloc"
)

func init() {
	subjects = append(subjects, of[jemalloc.Allocator](nil))
	build.Default.BuildTags = append(build.Default.BuildTags, "jemalloc")
}

func TestACopyOfJemallocPanicsAtItsFirstCall(t *testing.T) {
	a := copyOf(t, jemalloc.New(jemalloc.Options{}))
	wantRefusedCopy(t, func() { a.Free(a.Alloc(8)) }, func() { a.Stats() })
}
