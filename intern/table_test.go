package intern

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unique"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool keeps its entries through one
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var featured *[]byte

func TestTheBoundCoversAllThatEntriesReach(t *testing.T) {
	type value struct {
		Word    string
		Few     []any
		Channel chan int
		Element *limits
		Emptied map[int]int
		Handle  unique.Handle[string]
		Global  *[]byte
	}
	const bound = 1 << 20
	testkit.Isolate(t, func() {
		Value(NewTable(Options{}), &value{Element: new(limits)}) // what the process needs once
		table, before := NewTable(Options{MaxBytes: bound}), liveHeap()
		for i := range 400 { // each part is a little of something large
			large := fmt.Sprint(i, strings.Repeat(" ", 100<<10))
			featured = new([]byte(large))
			Value(table, []*value{
				{Handle: unique.Make(large)}, {Global: featured},
				{Word: large[:10], Few: []any{i, large}[:1], Element: &make([]limits, 5000)[7], Emptied: make(map[int]int, 5000)},
				{Channel: make(chan int, 10_000)}, {Word: large}, {Word: large[:100]},
			})
			Value(table, make([]int, 1000+i))
		}
		featured = nil
		if held, grown := table.Stats().HeldBytes, liveHeap()-before; held > bound || grown > held+64<<10 {
			t.Errorf("the table counts %d bytes, and keeps %d alive", held, grown)
		}
		runtime.KeepAlive(table)
	})
}

func TestAReachIsRoundedUpALittle(t *testing.T) {
	for reach := uint64(0); reach <= mostReach; reach += 1 + reach/1000 {
		if packed := packReach(reach); packed > reachMask || uint64(reachIn(packed))-reach > reach/32 {
			t.Fatalf("%d became %d", reach, reachIn(packed))
		}
	}
}

func TestAnIdleTableLetsGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable(Options{})
		empty := table.Stats().HeldBytes
		var forgotten weak.Pointer[task]
		for i := range 2000 {
			forgotten = weak.Make(&Value(table, newJob(i)).Tasks[0])
		}
		wanted := Value(table, []int{1, 2})
		for range 10 {
			time.Sleep(30 * time.Second)
			if &Value(table, []int{1, 2})[0] != &wanted[0] {
				t.Fatal("a part in use was forgotten")
			}
		}
		if runtime.GC(); forgotten.Value() != nil {
			t.Error("a part that nobody asked for is still alive")
		}
		if time.Sleep(5 * time.Minute); table.Stats().HeldBytes != empty || table.isAgeing.Load() {
			t.Errorf("an idle table holds %d bytes, and a new one %d", table.Stats().HeldBytes, empty)
		}
	})
}

// Hashes differ in each process, so any table may be unlucky. Each table here gets words of its own,
// which makes their luck independent: about one in a million loses a word.
func TestANewTableForgetsNothing(t *testing.T) {
	tables, forgetful := 10_000, 0
	if testing.Short() {
		tables = 500
	}
	synctest.Test(t, func(*testing.T) {
		for i := range tables {
			newWords := func() *[]string {
				words := make([]string, 40)
				for k := range words {
					words[k] = fmt.Sprint(i, k)
				}
				return &words
			}
			table := NewTable(Options{})
			if first := Value(table, newWords()); Value(table, newWords()) != first {
				forgetful++
			}
			time.Sleep(agePeriod) // or its timer would keep every table alive
		}
	})
	if forgetful > 2 {
		t.Errorf("%d of %d tables did not know their first value again", forgetful, tables)
	}
}

func TestTheTableGrowsToHoldWhatRepeats(t *testing.T) {
	const words = 20_000
	table, shared := NewTable(Options{}), 0
	last := make([]string, words)
	for round := range 12 {
		shared = 0
		for i := range words {
			at := (i*7919 + round*round*1237) % words
			word := Value(table, fmt.Sprint("word ", at))
			if address(word) == address(last[at]) {
				shared++
			}
			last[at] = word
		}
	}
	if shared < words*8/10 {
		t.Errorf("%d of %d words are shared", shared, words)
	}
}

func TestAChangeIsReportedWithItsPath(t *testing.T) {
	for path, change := range map[string]func(*job){
		".Labels ":          func(j *job) { j.Labels["label-1"] = "changed" },
		".Tasks[0].Limits ": func(j *job) { j.Tasks[0].Limits.CPU++ },
		".Tasks[0].Args ":   func(j *job) { j.Tasks[1].Args[0] = "-q" },
	} {
		var mu sync.Mutex
		var reports []error
		table := NewTable(Options{Debug: memyard.Debug{GuardEvery: 1, Report: func(err error) {
			mu.Lock()
			defer mu.Unlock()
			reports = append(reports, err)
		}}})
		j := Value(table, newJob(0))
		table.watcher.mu.Lock() // or the change would race with a check
		change(j)
		table.watcher.mu.Unlock()
		testkit.Eventually(t, "the report", func() bool {
			runtime.GC()
			mu.Lock()
			defer mu.Unlock()
			return len(reports) > 0
		})
		if err := errors.Join(reports...); len(reports) != 1 || !errors.Is(err, memyard.ErrCorruption) || !strings.Contains(err.Error(), path) {
			t.Errorf("for %s, got %v", path, err)
		}
		if fresh := Value(table, newJob(0)); fresh.Labels["label-1"] != "value" || fresh.Tasks[0].Limits.CPU != 1 || fresh.Tasks[1].Args[0] != "-v" {
			t.Errorf("the change to %s reached a later value", path)
		}
		runtime.KeepAlive(j)
	}
}
