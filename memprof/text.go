package memprof

import (
	"io"
	"slices"
	"strings"

	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// WriteText lists, for people, what each allocator holds by allocating stack. With
// leak tracking on the list is exact and includes the arenas that pools have lent;
// otherwise it is an estimate from the samples.
func WriteText(w io.Writer) error {
	var sections []string
	for _, o := range registry.Owners() {
		if holdings := o.Holdings(); len(holdings) > 0 {
			sections = append(sections, registry.Describe(o.Label(), holdings)+"\n")
		}
	}
	slices.Sort(sections)
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

// ExplainFault says where the guarded block at a faulting address was allocated
// and freed. It returns false if the address is in no such block.
//
// On Linux on amd64 and arm64 this text goes to standard error at the fault,
// unasked. Elsewhere, call runtime/debug.SetPanicOnFault, recover, and pass what
// the panic value's Addr method returns.
func ExplainFault(addr uintptr) (text string, ok bool) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	if b := guard.Lookup(addr); b != nil {
		return b.Report(), true
	}
	return guard.ExplainFence(addr)
}
