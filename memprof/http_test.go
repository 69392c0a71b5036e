package memprof_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memprof"
)

func trackedHeap(t *testing.T, name string) *malloc.Heap {
	h := malloc.NewHeap(malloc.Options{Name: name, Debug: memyard.Debug{TrackLeaks: true}})
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func fillCache(h *malloc.Heap) []byte { return h.Alloc(4 << 20) }
func fillOther(h *malloc.Heap)        { h.Alloc(4 << 20) } //memvet:ignore Close frees it

// keepAllocating makes sure that any second has allocations in it.
func keepAllocating(t *testing.T, h *malloc.Heap) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			h.Free(fillCache(h))
		}
	}()
}

func TestTheDocumentedCommandsShowTheSite(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || testkit.IsEmulated() || xunsafe.RaceEnabled || testing.Short() {
		t.Skip("this needs the go command, and one kind of build is enough")
	}
	cache := trackedHeap(t, "cache")
	fillCache(cache)
	fillOther(trackedHeap(t, "other"))
	keepAllocating(t, cache)
	server := httptest.NewServer(memprof.Handler())
	defer server.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "offheap.pprof"))
	if err != nil || memprof.WriteProfile(file) != nil || file.Close() != nil {
		t.Fatal("cannot write the profile", err)
	}
	page, _ := os.ReadFile("../docs/observing.md")
	commands := regexp.MustCompile(`(?m)^go (tool pprof [^#\r\n]*)`).FindAllStringSubmatch(string(page), -1)
	if len(commands) < 3 {
		t.Fatalf("found %d commands", len(commands))
	}
	here := strings.NewReplacer("http://localhost:6060", server.URL, "FILE", file.Name(), "seconds=30", "seconds=1", "'", "")
	for _, command := range commands {
		args := strings.Fields(command[1])
		for i := range args {
			args[i] = here.Replace(args[i])
		}
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir(), "GOARCH=", "GOOS=", "GOFLAGS=")
		out, err := cmd.CombinedOutput()
		narrowed := strings.Contains(command[1], "tagfocus") || strings.Contains(command[1], "seconds")
		if err != nil || !strings.Contains(string(out), "fillCache") || strings.Contains(string(out), "fillOther") == narrowed {
			t.Errorf("%s: %v\n%s", command[0], err, out)
		}
	}
}

func TestSecondsGivesADelta(t *testing.T) {
	h := trackedHeap(t, "delta")
	fillOther(h)
	keepAllocating(t, h)
	server := httptest.NewUnstartedServer(memprof.Handler())
	server.Config.WriteTimeout = 900 * time.Millisecond
	server.Start()
	defer server.Close()
	for query, want := range map[string]int{"1": 200, "0": 400, "-1": 400, "x": 400, "99999999999": 400, "1&debug=1": 400} {
		response, err := server.Client().Get(server.URL + "?seconds=" + query)
		if err != nil || response.StatusCode != want {
			t.Fatalf("seconds=%s: %v, %v", query, response, err)
		}
		if want == http.StatusOK {
			p, err := profile.Parse(response.Body)
			if err != nil || p.DurationNanos == 0 || !strings.Contains(p.String(), "fillCache") || strings.Contains(p.String(), "fillOther") {
				t.Errorf("got %v and %v", p, err)
			}
		}
		_ = response.Body.Close()
	}
}
