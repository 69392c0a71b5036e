//go:build leak

package z

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A site is where a live block was allocated.
type site struct {
	stack [16]uintptr // deep enough to leave this module from an Allocator's growth
	tag   string
}

type siteAndSize struct {
	site
	size int
}

var liveBlocks struct {
	invariant.Mutex[invariant.CompatTable]
	byAddress map[uintptr]siteAndSize
}

func rememberSite(b []byte, tag string) {
	if len(b) == 0 {
		return
	}
	s := site{tag: strings.Clone(tag)}
	runtime.Callers(2, s.stack[:])
	liveBlocks.Lock()
	defer liveBlocks.Unlock()
	if liveBlocks.byAddress == nil {
		liveBlocks.byAddress = map[uintptr]siteAndSize{}
	}
	liveBlocks.byAddress[xunsafe.Address(b)] = siteAndSize{s, len(b)}
}

func forgetSite(b []byte) {
	liveBlocks.Lock()
	defer liveBlocks.Unlock()
	delete(liveBlocks.byAddress, xunsafe.Address(b))
}

// describeSites returns a line for each call site and tag that has live blocks.
func describeSites() []string {
	liveBlocks.Lock()
	blocks := slices.Collect(maps.Values(liveBlocks.byAddress))
	liveBlocks.Unlock()

	type total struct{ blocks, bytes int }
	places, totals := map[site]string{}, map[string]total{}
	for _, block := range blocks {
		if places[block.site] == "" {
			places[block.site] = fmt.Sprintf("%s: tag %q", block.caller(), block.tag)
		}
		place := places[block.site]
		totals[place] = total{totals[place].blocks + 1, totals[place].bytes + block.size}
	}
	var lines []string
	for place, t := range totals {
		lines = append(lines, fmt.Sprintf("%s, %s in %d block(s)\n", place, binarySize(uint64(t.bytes)), t.blocks))
	}
	slices.Sort(lines)
	return lines
}

// caller returns the file and line of the first frame outside this package and
// its engines.
func (s site) caller() string {
	const module = "github.com/memyard/memyard/"
	frames := runtime.CallersFrames(slices.DeleteFunc(s.stack[:], func(pc uintptr) bool { return pc == 0 }))
	for {
		frame, more := frames.Next()
		ours := strings.HasPrefix(frame.Function, module+"compat/z.") || strings.HasPrefix(frame.Function, module+"internal/")
		if !ours || !more {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
