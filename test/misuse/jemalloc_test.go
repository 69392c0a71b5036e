//go:build jemalloc && cgo

package misuse

import (
	"go/build"

	"github.com/memyard/memyard/jemalloc"
)

func init() {
	subjects = append(subjects, of[jemalloc.Allocator](nil))
	build.Default.BuildTags = append(build.Default.BuildTags, "jemalloc")
}
