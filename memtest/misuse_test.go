package memtest_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/memtest"
)

// A wrongProgram runs in a child process. In what it must print, @name stands for
// the file and line of the comment "// @name" in this package.
type wrongProgram struct {
	name    string
	env     string // the value of MEMYARD
	main    bool   // run it under memtest.Main
	needs   bool   // false skips it
	run     func(t *testing.T)
	passes  bool
	says    []string // in this order
	saysNot string
}

const mainVariable = "MEMTEST_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(mainVariable) == "true" {
		memtest.Main(m, "excused")
	}
	os.Exit(m.Run())
}

// faultsSpeak is whether a fault prints its report unasked.
const faultsSpeak = runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") && !purego && !asan

const asan = xunsafe.Sanitized && !xunsafe.RaceEnabled

func TestWhatTheUserIsTold(t *testing.T) {
	lines := markedLines(t)
	for _, p := range slices.Concat(blockPrograms(), otherPrograms(), keptPrograms()) {
		t.Run(p.name, func(t *testing.T) {
			if !p.needs {
				t.Skip("not in this build")
			}
			if testkit.IsChild(t) {
				p.run(t)
				return
			}
			out, err := testkit.RunChild(t, "MEMYARD="+p.env, fmt.Sprint(mainVariable, "=", p.main))
			if (err == nil) != p.passes || p.saysNot != "" && strings.Contains(out, p.saysNot) {
				t.Fatalf("it ended with %v, and printed\n%s", err, out)
			}
			rest := out
			for _, want := range p.says {
				if line, ok := lines[want]; ok {
					want = line
				}
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("%q is missing or out of order in\n%s", want, out)
				}
			}
		})
	}
}

func markedLines(t *testing.T) map[string]string {
	const file = "programs_test.go"
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	lines, mark := map[string]string{}, regexp.MustCompile(`// (@\w+)`)
	for i, line := range strings.Split(string(source), "\n") {
		if m := mark.FindStringSubmatch(line); m != nil {
			lines[m[1]] = fmt.Sprintf("%s:%d", file, i+1)
		}
	}
	return lines
}

// blockPrograms makes each mistake on each allocator of single blocks.
func blockPrograms() (programs []wrongProgram) {
	for _, a := range blockAllocators {
		//nolint:unparam,nolintlint // needs is false in other builds
		add := func(name, env string, needs bool, mistake func(memyard.Allocator), says ...string) {
			programs = append(programs, wrongProgram{
				name: a.name + "/" + name, env: env, main: a.main, needs: needs, says: says,
				run: func(t *testing.T) { mistake(a.make(t)) },
			})
		}
		const noGuards = "guardmem=1"
		add("leak", "", true, leak, "leak", "700 bytes in 4 blocks", "600 bytes in 3 blocks, from", "@allocate", "@leakMany", "100 bytes in 1 block, from", "@leakOne")
		add("use after free", "", faultsSpeak, readAfterFree, "use after free of the 5-byte block", "@allocate", "and freed at", "@freeFirst", "@readView")
		add("fault past the end", "", faultsSpeak, func(a memyard.Allocator) { overflow(a, 64) }, "access past the end of the 64-byte block", "@allocate", "@overflow")
		add("write past the end", noGuards, true, func(a memyard.Allocator) { overflow(a, 61) }, "write past the end, at byte 61 of the 61-byte block", "@allocate")
		add("write after free", noGuards, !asan, writeAfterFree, "write after free, at byte 7 of the 100-byte block", "@allocate", "and freed at", "@freeBeforeWrite")
		add("poison on read", noGuards, !asan, readAfterFree, `read "\xdb\xdb\xdb\xdb\xdb"`)
		if a.ignoresBadFrees {
			continue
		}
		for _, env := range []string{"", noGuards} {
			add("double free "+env, env, true, freeTwice, "double free of the 100-byte block", "@allocate", "and freed at", "@firstFree", "and freed again at", "@secondFree")
		}
		add("foreign free", "", true, func(a memyard.Allocator) { a.Free(make([]byte, 100)) }, "invalid free")
	}
	return programs
}

// awaitReport collects until the hook has been called, and prints what it got.
func awaitReport(t *testing.T, drop func()) {
	reports := make(chan error, 1)
	memyard.SetReportHook(func(err error) { reports <- err })
	drop()
	testkit.Eventually(t, "it is reported", func() bool {
		runtime.GC()
		return len(reports) > 0
	})
	fmt.Println(<-reports)
}

// raceWithFree has one goroutine write to a block that another then frees, with
// nothing but time between them.
func raceWithFree(a memyard.Allocator) {
	b := allocate(a, 100)
	var writer sync.WaitGroup
	writer.Go(func() { b[50] = 1 })
	time.Sleep(50 * time.Millisecond)
	a.Free(b)
	writer.Wait()
}
