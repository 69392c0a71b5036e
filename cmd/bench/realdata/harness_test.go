package realdata

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/testkit"
)

// A library is one row of docs/frozen-libraries.md: a value, the questions that a program asks
// of it, and what it needs in order to be frozen and saved.
type library[T any] struct {
	build     func() T
	ask       func(T) string
	answerHas string // so that a question which fails alike on every copy is noticed

	// What Copy and Rehearse advise, starting from zero options. Nothing else may be listed.
	writable bool
	rules    []frozen.Rule

	// chosenRules are those that only a reader of the library can know, such as Prepare.
	chosenRules []frozen.Rule

	mostOrdinaryPercent int64 // of the original's bytes

	// What Save advises, or else words from the refusal that no advice gets past.
	register    func()
	saveRules   []frozen.Rule
	supplies    []frozen.Rule
	saveRefusal string
}

const (
	dirVariable    = "MEMYARD_TEST_LIBRARY_DIR"
	loaderVariable = "MEMYARD_TEST_LIBRARY_LOADS"
)

// check copies and saves the value in one child process, and loads it in another.
func (l library[T]) check(t *testing.T) {
	if testkit.IsChild(t) {
		collectConstantly()
		if dir := os.Getenv(dirVariable); os.Getenv(loaderVariable) != "" {
			l.checkLoad(t, dir)
		} else {
			l.checkCopies(t, dir)
		}
		return
	}
	dir := dirVariable + "=" + t.TempDir()
	runCheckedChild(t, dir)
	if l.saveRefusal == "" {
		runCheckedChild(t, dir, loaderVariable+"=1")
	}
}

func (l library[T]) checkCopies(t *testing.T, dir string) {
	want := l.ask(l.fresh())
	if !strings.Contains(want, l.answerHas) {
		t.Fatalf("the original's answer lacks %q:\n%s", l.answerHas, want)
	}
	measure.Must(os.WriteFile(filepath.Join(dir, "answer"), []byte(want), 0o600))
	l.checkAdvice(t)

	for _, mergesPointers := range []bool{false, true} {
		t.Logf("MergePointers is %v", mergesPointers)
		o, report := l.options(t), new(frozen.Report)
		o.MergePointers, o.Report = mergesPointers, report
		measure.Must(frozen.Rehearse(l.fresh(), o, func(v T) { l.ask(v) }))

		l.answers(t, "a copy", must(frozen.Copy(l.fresh(), o)), want)
		if !mergesPointers {
			l.checkReport(t, report)
		}
		// The first copy is read, so that its caches are filled, and is then dropped too.
		usedCopy := func() T {
			copied := must(frozen.Copy(l.fresh(), o))
			l.ask(copied)
			return copied
		}
		l.answers(t, "a thawed copy", frozen.ThawWith(usedCopy(), o.Rules...), want)
		l.answers(t, "a second copy", must(frozen.Copy(usedCopy(), o)), want)
	}
	l.checkSave(t, filepath.Join(dir, "value"))
}

func (l library[T]) checkReport(t *testing.T, r *frozen.Report) {
	percent := 100 * r.OrdinaryBytes / r.OriginalBytes
	t.Logf("%d%% is ordinary: %v", percent, r)
	if percent > l.mostOrdinaryPercent {
		t.Errorf("want at most %d%% in ordinary memory", l.mostOrdinaryPercent)
	}
}

func (l library[T]) checkLoad(t *testing.T, dir string) {
	if l.register != nil {
		l.register()
	}
	o := l.options(t)
	o.Rules = slices.Concat(o.Rules, l.saveRules, l.supplies)
	want := string(must(os.ReadFile(filepath.Join(dir, "answer"))))
	load := func() T { return must(frozen.Load[T](filepath.Join(dir, "value"), o)) }
	l.answers(t, "a loaded copy", load(), want)
	l.answers(t, "a loaded and thawed copy", frozen.ThawWith(load(), o.Rules...), want)
}

// options returns what the library needs, with the check for pointers that the collector cannot see.
func (l library[T]) options(t *testing.T) frozen.Options {
	return frozen.Options{
		Writable: l.writable,
		Rules:    slices.Concat(l.chosenRules, l.rules),
		Debug:    memyard.Debug{GuardEvery: 1, Report: func(err error) { panic(t.Name() + ": " + err.Error()) }},
	}
}

// fresh returns a value that nothing has read yet. Building is not under test, so it is
// spared the constant collections.
func (l library[T]) fresh() T {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	return l.build()
}

// answers asks twice: once the source of v is freed, and once that which the first reading
// stored would be.
func (l library[T]) answers(t *testing.T, what string, v T, want string) {
	t.Helper()
	for range 2 {
		collectImages()
		if got := l.ask(v); got != want {
			t.Fatalf("%s answers\n%s\nwant\n%s", what, got, want)
		}
	}
}

// collectImages runs two collections, because an image is freed by the one after its finalizer.
func collectImages() {
	runtime.GC()
	runtime.GC()
}

func heapStats() (stats runtime.MemStats) {
	collectImages()
	runtime.ReadMemStats(&stats)
	return stats
}

// collectConstantly is GOGC=1. In the environment, that would also cover the initialization
// of every library in the binary, which then takes far longer than a test.
func collectConstantly() { debug.SetGCPercent(1) }

// runCheckedChild runs the test again in a process whose collector verifies its marks and
// overwrites what it frees.
func runCheckedChild(t *testing.T, env ...string) {
	t.Helper()
	out, err := testkit.RunChild(t, append(env, "GODEBUG=gccheckmark=1,clobberfree=1")...)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Log(out)
}

// inCheckedChild runs a test that does not fit [library] under the same checks.
func inCheckedChild(t *testing.T, body func()) {
	t.Helper()
	if !testkit.IsChild(t) {
		runCheckedChild(t)
		return
	}
	collectConstantly()
	body()
}

func must[T any](v T, err error) T {
	measure.Must(err)
	return v
}

// words returns n different words, none of which lies in static memory.
func words(n int) []string {
	stems := []string{"amber", "birch", "cedar", "delta", "ember", "fjord", "grove"}
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprint(stems[i%len(stems)], i)
	}
	return all
}
