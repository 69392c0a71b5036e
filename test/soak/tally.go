package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
)

type counts struct{ operations, byBudget, injected, byOS int64 }

func (c counts) plus(d counts) counts {
	return counts{c.operations + d.operations, c.byBudget + d.byBudget, c.injected + d.injected, c.byOS + d.byOS}
}

// A tally has the counts of each allocator.
type tally map[string]counts

// count adds an operation. The one error that it lets pass is ErrOutOfMemory.
func (t tally) count(who string, err error) {
	c := counts{operations: 1}
	switch {
	case err == nil:
	case !errors.Is(err, memyard.ErrOutOfMemory):
		panic(fmt.Errorf("unexpected error from %s: %w", who, err))
	case errors.Is(err, vmem.ErrInjected), strings.Contains(err.Error(), "memtest:"):
		c.injected++
	case errors.As(err, new(*os.SyscallError)):
		c.byOS++
	default:
		c.byBudget++
	}
	t[who] = t[who].plus(c)
}

func (t tally) add(other tally) {
	for who, c := range other {
		t[who] = t[who].plus(c)
	}
}

func (t tally) sum() (sum counts) {
	for _, c := range t {
		sum = sum.plus(c)
	}
	return sum
}

func (t tally) print(out io.Writer) {
	const row = "%-22v %12v %18v %10v %10v\n"
	fmt.Fprintf(out, row, "allocator", "operations", "refused: by budget", "injected", "by the OS")
	line := func(who string, c counts) { fmt.Fprintf(out, row, who, c.operations, c.byBudget, c.injected, c.byOS) }
	for _, who := range slices.Sorted(maps.Keys(t)) {
		line(who, t[who])
	}
	line("all", t.sum())
}

// refusalOf is for calls that are documented to panic for lack of memory. It returns
// that error, and lets any other panic go on.
func refusalOf(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			if err, _ = p.(error); !errors.Is(err, memyard.ErrOutOfMemory) {
				panic(p)
			}
		}
	}()
	f()
	return nil
}
