package memprof_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"expvar"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memprof"
)

const siteBytes = 16 << 20

func fill(a memyard.Allocator, size int) (blocks [][]byte) {
	for range siteBytes / size {
		b, _ := a.TryAlloc(size)
		blocks = append(blocks, b)
	}
	return blocks
}

func tinyBlocks(h *malloc.Heap)    { fill(h, 64) }
func pageBlocks(h *malloc.Heap)    { fill(h, 4096) }
func hugeBlocks(h *malloc.Heap)    { fill(h, 8<<20) }
func pooledBytes(p *bytepool.Pool) { fill(p, 1000) }
func grownInPlace(h *malloc.Heap) {
	for range 8 {
		h.Realloc(h.Alloc(40_000), siteBytes/8)
	}
}

func freedBlocks(h *malloc.Heap) {
	for _, b := range fill(h, 1024) {
		h.Free(b)
	}
}

// viewOf sums a view of the profile over the samples that have function on their stack.
func viewOf(t *testing.T, view, function string) (sum float64) {
	var encoded bytes.Buffer
	if err := memprof.WriteProfile(&encoded); err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse(&encoded)
	if err != nil {
		t.Fatal(err)
	}
	index, err := p.SampleIndexByName(view)
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range p.Sample {
		if top := sample.Location[0].Line[0].Function; !strings.HasSuffix(top.Filename, "_test.go") {
			t.Fatalf("a stack starts at %s, inside the library", top.Name)
		}
		for _, location := range sample.Location {
			if strings.HasSuffix(location.Line[0].Function.Name, "."+function) {
				sum += float64(sample.Value[index])
			}
		}
	}
	return sum
}

func TestProfileIsWeightedByBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("the estimates need many samples")
	}
	// Some 4000 samples a site put 15% at nine standard deviations.
	h := malloc.NewHeap(malloc.Options{Debug: memyard.Debug{ProfileRate: 4096}})
	p := bytepool.New(bytepool.Options{Debug: memyard.Debug{ProfileRate: 4096}})
	freedBefore := viewOf(t, "alloc_space", "freedBlocks")
	tinyBlocks(h)
	pageBlocks(h)
	hugeBlocks(h)
	grownInPlace(h)
	freedBlocks(h)
	pooledBytes(p)
	near := func(what string, got, want float64) {
		if math.Abs(got-want) > 0.15*want {
			t.Errorf("%s is %.0f, want about %.0f", what, got, want)
		}
	}
	sites := []string{"tinyBlocks", "pageBlocks", "hugeBlocks", "grownInPlace", "pooledBytes"}
	for _, site := range sites {
		near(site, viewOf(t, "inuse_space", site), siteBytes)
	}
	near("the count", viewOf(t, "inuse_objects", "tinyBlocks"), siteBytes/64)
	near("what was freed, in use", viewOf(t, "", "freedBlocks"), 0)
	near("what was freed, allocated", viewOf(t, "alloc_space", "freedBlocks")-freedBefore, siteBytes)
	_, _ = h.Close(), p.Close()
	for _, site := range sites {
		near(site+" after Close", viewOf(t, "inuse_space", site), 0)
	}
}

func TestSamplingIsOnByDefault(t *testing.T) {
	for rate, want := range map[int]float64{0: siteBytes, -1: 0} {
		h := malloc.NewHeap(malloc.Options{Debug: memyard.Debug{ProfileRate: rate}})
		hugeBlocks(h)
		if got := viewOf(t, "inuse_space", "hugeBlocks"); math.Abs(got-want) > 100 {
			t.Errorf("with ProfileRate %d the profile has %.0f bytes", rate, got)
		}
		_ = h.Close()
	}
}

func TestSnapshotSumsByName(t *testing.T) {
	name := `<b>"odd"</b>` + rand.Text() // a name's counts outlast a run of the test
	first, second := malloc.NewHeap(malloc.Options{Name: name}), malloc.NewHeap(malloc.Options{Name: name})
	first.Alloc(100)
	second.Alloc(20)
	var published map[string]memyard.Stats
	if err := json.Unmarshal([]byte(expvar.Var(memprof.Var{}).String()), &published); err != nil {
		t.Fatal(err)
	}
	if s := published[name]; s.Live != 120 || s.Allocs != 2 || s.Committed != first.Stats().Committed+second.Stats().Committed {
		t.Errorf("got %+v", s)
	}
	_ = first.Close()
	if s := memprof.Snapshot()[name]; s.Live != 20 || s.Allocs != 2 {
		t.Errorf("with one closed: %+v", s)
	}
	_ = second.Close()
	if s, listed := memprof.Snapshot()[name]; listed {
		t.Errorf("with both closed: %+v", s)
	}
}

func TestHandler(t *testing.T) {
	h := malloc.NewHeap(malloc.Options{Name: "<script>", Debug: memyard.Debug{TrackLeaks: true}})
	defer h.Close()
	for range 3 {
		h.Alloc(10)
	}
	get := func(target string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		memprof.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
		return response
	}
	if p, err := profile.Parse(get("/").Body); err != nil || !strings.Contains(p.String(), "allocator:[<script>]") {
		t.Errorf("got %v and %v", p, err)
	}
	text := get("/?debug=1")
	if !strings.Contains(text.Body.String(), "30 bytes in 3 blocks, from\n\tgithub.com/memyard/memyard/memprof_test.TestHandler\n") ||
		!strings.HasPrefix(text.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("got %v and %s", text.Header(), text.Body)
	}
}

func TestExplainFault(t *testing.T) {
	h := malloc.NewHeap(malloc.Options{Debug: memyard.Debug{GuardEvery: 1}})
	defer h.Close()
	b := h.Alloc(10)
	h.Free(b)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		fault, ok := recover().(interface{ Addr() uintptr })
		if !ok {
			t.Fatal("the write did not fault")
		}
		if text, _ := memprof.ExplainFault(fault.Addr()); strings.Count(text, ".TestExplainFault\n") != 2 {
			t.Errorf("got %q", text)
		}
		if text, ok := memprof.ExplainFault(1); ok {
			t.Errorf("got %q for an address in no block", text)
		}
	}()
	b[0] = 1 //memvet:ignore the fault is under test
}

func ExampleSnapshot() {
	h := malloc.NewHeap(malloc.Options{Name: "blocks"})
	defer h.Close()
	b := h.Alloc(1000)
	fmt.Println(memprof.Snapshot()["blocks"].Live)
	h.Free(b)
	// Output: 1000
}

func ExampleHandler() {
	mux := http.NewServeMux()
	mux.Handle("/debug/pprof/offheap", memprof.Handler())

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/pprof/offheap", nil))
	fmt.Println(response.Code)
	// Output: 200
}

func inlinedArenaCall(a *arena.Arena) []byte { return a.Alloc(100) }

// The fast path is a closure, which the compiler names after the function that it is inlined into.
func TestAnInlinedFastPathIsNotTheSite(t *testing.T) {
	a := arena.NewArena(arena.Options{Backing: trackedHeap(t, "inlined")})
	defer a.Close()
	if inlinedArenaCall(a); viewOf(t, "inuse_objects", "inlinedArenaCall") != 1 {
		t.Error("the chunk is not in the profile")
	}
}
