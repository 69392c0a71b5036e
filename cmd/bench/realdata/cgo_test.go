//go:build cgo

package realdata

import (
	"fmt"
	"testing"

	"github.com/memyard/memyard/cmd/bench/realdata/cname"
)

func TestCString(t *testing.T) {
	library[[]cname.Name]{
		build: func() (names []cname.Name) {
			for _, word := range words(20) {
				name := cname.New(word)
				t.Cleanup(func() { cname.Free(name) })
				names = append(names, name)
			}
			return names
		},
		ask:         func(names []cname.Name) string { return fmt.Sprint(names) },
		answerHas:   "amber0 birch1",
		saveRefusal: "the size of what it points to is not known",
	}.check(t)
}
