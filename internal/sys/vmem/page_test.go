package vmem

import (
	"strconv"
	"strings"
	"testing"
)

func TestSimulatedPagesCannotBeSplit(t *testing.T) {
	if simulatedPageSize == "" {
		t.Skip("the pages are real")
	}
	page := PageSize()
	if strconv.Itoa(page) != simulatedPageSize || HasHugePages() {
		t.Fatalf("pages have %d bytes, not %s, or there are huge ones", page, simulatedPageSize)
	}
	mapping, err := Reserve(2*page, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer Release(mapping)
	for name, call := range map[string]func([]byte){
		"Release":   Release,
		"Commit":    func(b []byte) { _ = Commit(b) },
		"Decommit":  Decommit,
		"Discard":   Discard,
		"Protect":   func(b []byte) { _ = Protect(b) },
		"Unprotect": func(b []byte) { _ = Unprotect(b) },
	} {
		for _, part := range [][]byte{mapping[:page/2], mapping[page/2:][:page]} {
			func() {
				defer func() {
					if message, _ := recover().(string); !strings.Contains(message, "not whole pages") {
						t.Errorf("%s took %d bytes at %p", name, len(part), part)
					}
				}()
				call(part)
			}()
		}
	}
}
