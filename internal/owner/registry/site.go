package registry

import (
	"iter"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Site is a call stack. There is one for each stack that was ever sampled, and
// it lasts as long as the process. Any goroutine may use it. Its atomics are hidden
// from the race detector, which would otherwise see users' goroutines as ordered.
type Site struct {
	below  [4]atomic.Pointer[Site] // by the next two bits of the hash
	hash   uint64
	pcs    []uintptr
	text   atomic.Pointer[string]
	totals atomic.Pointer[total]
}

// sites is a hash table whose buckets are tries. Lists would get too long, because a
// recursive program with every block tracked can have millions of distinct stacks.
var sites [4096]atomic.Pointer[Site]

// Here returns the caller's site. The slow work of unwinding is done only the
// first time that a stack is seen.
//
//go:norace
func Here() *Site {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	hash := xunsafe.StackHash()
	link := &sites[hash>>52]
	for rest := hash << 12; ; rest <<= 2 {
		if link.Load() == nil {
			pcs := make([]uintptr, xunsafe.StackDepth)
			link.CompareAndSwap(nil, &Site{hash: hash, pcs: pcs[:runtime.Callers(2, pcs)]})
		}
		s := link.Load()
		if s.hash == hash {
			return s
		}
		link = &s.below[rest>>62]
	}
}

// Frames yields the stack from the user's call into this module outwards.
//
//go:norace
func (s *Site) Frames() iter.Seq[runtime.Frame] {
	pcs := s.pcs
	return func(yield func(runtime.Frame) bool) {
		var frames []runtime.Frame
		for all, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
			var f runtime.Frame
			if f, more = all.Next(); f.Function != "runtime.goexit" {
				frames = append(frames, f)
			}
		}
		for len(frames) > 0 && (isLibrary(frames[0]) || len(frames) > 1 && isInline(frames[1])) {
			frames = frames[1:]
		}
		slices.Values(frames)(yield)
	}
}

const module = "github.com/memyard/memyard/"

// isInline recognises xunsafe.Inline. The closure that it calls is the library's, although
// the compiler names it after the user's function into which it was inlined.
func isInline(f runtime.Frame) bool {
	return strings.HasPrefix(f.Function, module+"internal/sys/xunsafe.Inline[")
}

func isLibrary(f runtime.Frame) bool {
	rest, ok := strings.CutPrefix(f.Function, module)
	return ok && !strings.HasSuffix(f.File, "_test.go") &&
		!slices.ContainsFunc([]string{"cmd/bench", "cmd/internal/workload"}, func(user string) bool { return strings.HasPrefix(rest, user) })
}

// String renders the stack as a Go traceback does, indented. It avoids package
// fmt, whose pooled buffers the race detector would see shared.
func (s *Site) String() string {
	var text []byte
	for f := range s.Frames() {
		text = append(text, "\t"+f.Function+"\n\t\t"+f.File+":"+strconv.Itoa(f.Line)+"\n"...)
	}
	return string(text)
}

// SharedText is String, rendered once. Only the OS and package runtime may read
// its bytes, since the race detector does not see them published.
//
//go:norace
func (s *Site) SharedText() string {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	if s.text.Load() == nil {
		text := s.String()
		s.text.Store(&text)
	}
	return *s.text.Load()
}
