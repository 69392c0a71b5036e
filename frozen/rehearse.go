package frozen

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Rehearse is for tests. It calls read on copies of v, and returns an error if that writes to
// anything which [Copy] with the same options would have frozen. The error wraps
// [memyard.ErrInvalidArgument], and names every such field with the rule that mends it. Give
// read all that the program does with the value.
//
// read is called at least twice, each time with a fresh copy. The first is in ordinary memory and
// is compared afterwards. The others are frozen, which finds the stores that change nothing. Such
// a store ends the process if it is made by another goroutine, and is missed if read recovers.
func Rehearse[T any](v T, o Options, read func(T)) error {
	o.Rules, o.Report = slices.Clone(o.Rules), nil
	original := variableOf(xunsafe.Escaped(v))
	var advice []string
	mend := func(w walk.Write) (isNew bool) {
		line := fmt.Sprintf("\n\t%s, // %s", layout.Mutable.For(w.Name), w.Path)
		if isNew = !slices.Contains(advice, line); isNew {
			advice, o.Rules = append(advice, line), append(o.Rules, Mutable(w.Name))
		}
		return isNew
	}
	for whyOrdinary := "it is a rehearsal"; ; whyOrdinary = "" {
		copied := xunsafe.Escaped(v)
		records, err := freeze(original, variableOf(copied), o, image.Options{IsRehearsal: true, WhyOrdinary: whyOrdinary})
		if err != nil {
			return err
		}
		if whyOrdinary != "" {
			for _, w := range walk.WritesDuring(records, func() { read(*copied) }) {
				mend(w)
			}
			continue
		}
		fault := faultDuring(func() { read(*copied) })
		if fault == nil {
			break
		}
		if w, ok := walk.WriteAt(records, fault.Addr()); !ok || !mend(w) {
			panic(fault)
		}
	}
	if len(advice) == 0 {
		return nil
	}
	return fmt.Errorf("frozen: %w: the reads write to what would be frozen. Add to Options.Rules:%s", memyard.ErrInvalidArgument, strings.Join(advice, ""))
}

// A fault is what the runtime panics with for a bad address.
type fault interface {
	error
	Addr() uintptr
}

func faultDuring(f func()) (caught fault) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			if caught, _ = p.(fault); caught == nil {
				panic(p)
			}
		}
	}()
	f()
	return nil
}
