package advise

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/memyard/memyard/frozen"
)

func ofThisProcess(name string, debug int) []byte {
	var b bytes.Buffer
	must(0, pprof.Lookup(name).WriteTo(&b, debug))
	return b.Bytes()
}

// altered returns a recorded profile after a change.
func altered(name string, change func(*profile.Profile)) []byte {
	p := must(profile.ParseData(unzipped(recorded(name)[0])))
	change(p)
	var b bytes.Buffer
	must(0, p.Write(&b))
	return b.Bytes()
}

func TestWrongFiles(t *testing.T) {
	var execution bytes.Buffer
	must(0, trace.Start(&execution))
	trace.Stop()
	good := recorded("json.cpu")[0]
	whole := must(os.ReadFile(good))
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":           {nil, "empty"},
		"empty, gzipped":  {zipped(nil), "empty"},
		"goroutine":       {ofThisProcess("goroutine", 0), `a profile of "goroutine"`},
		"goroutine text":  {ofThisProcess("goroutine", 1), "list of goroutines"},
		"goroutine dump":  {ofThisProcess("goroutine", 2), "list of goroutines"},
		"threadcreate":    {ofThisProcess("threadcreate", 0), `a profile of "threadcreate"`},
		"mutex":           {ofThisProcess("mutex", 0), "mutex or block"},
		"mutex text":      {ofThisProcess("mutex", 1), "mutex or block"},
		"block text":      {ofThisProcess("block", 1), "mutex or block"},
		"heap text":       {ofThisProcess("heap", 1), "without debug=1"},
		"allocs text":     {zipped(ofThisProcess("allocs", 1)), "without debug=1"},
		"trace":           {execution.Bytes(), "execution trace"},
		"server's error":  {[]byte("404 page not found\r\n"), `starts with "404 page not found"`},
		"PowerShell":      {[]byte("\xff\xfe\x1f\x00\x39\x20"), "PowerShell"},
		"program":         {[]byte("\x7fELF\x02\x01"), "a program"},
		"picture":         {[]byte("\x89PNG\r\n\x1a\n\x00"), "not a pprof profile"},
		"cut short":       {whole[:len(whole)/2], "cut short"},
		"cut short early": {whole[:14], "cut short"},
		"difference":      {altered("json.cpu", func(p *profile.Profile) { p.Scale(-1) }), "difference of two"},
		"-base":           {altered("json.heap", func(p *profile.Profile) { p.Sample[0].Value[3] = -1 }), "difference of two"},
		"-diff_base":      {altered("json.delta", func(p *profile.Profile) { p.SetLabel("pprof::base", []string{"true"}) }), "difference of two"},
		"off-heap": {altered("json.heap", func(p *profile.Profile) {
			p.Sample[0].Label = map[string][]string{"allocator": {"index"}}
		}), "memprof"},
		"no symbols": {altered("json.cpu", func(p *profile.Profile) {
			p.Function = nil
			for _, l := range p.Location {
				l.Line = nil
			}
		}), "no function names"},
		"not Go": {altered("json.cpu", func(p *profile.Profile) {
			for _, f := range p.Function {
				f.Name, f.Filename = "std::sort", "main.cc"
			}
		}), "not a profile of a Go program"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileOf(t, c.data)
			var out strings.Builder
			err := Run([]string{good, path}, &out)
			if err == nil || out.Len() > 0 {
				t.Fatalf("got %v and %s", err, &out)
			}
			says(t, err.Error(), path+": ", c.want, TakeCPU, TakeHeap)
		})
	}
}

func TestEveryBadPathIsNamed(t *testing.T) {
	err := Run([]string{"testdata", "missing.pprof", "file:///cpu.pprof"}, new(strings.Builder))
	if err == nil {
		t.Fatal("no error")
	}
	says(t, err.Error(), "testdata: this is a folder", "missing.pprof: ", "cpu.pprof: advise reads files")
}

// This one holds for whichever release of Go runs the test.
func TestProfileOfThisProcess(t *testing.T) {
	says(t, advised(t, fileOf(t, ofThisProcess("allocs", 0))), "Held:", "Garbage:")
}

func TestARealFrozenValueIsRecognised(t *testing.T) {
	value := must(frozen.Copy(make([]int64, 5<<20), frozen.Options{}))
	runtime.GC()
	runtime.GC() // a profile may lag by two collections
	says(t, advised(t, fileOf(t, ofThisProcess("heap", 0))), "MiB is frozen already")
	runtime.KeepAlive(value)
}

func TestDamageNeverPanics(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(3, 4)), 0
	path := fileOf(t, nil)
	for _, source := range recorded("quiet.cpu", "sessions.heap") {
		whole := unzipped(source)
		for range 100 {
			data := bytes.Clone(whole)
			data[random.IntN(len(data))] = byte(random.Uint32())
			must(0, os.WriteFile(path, data, 0o666))
			var out strings.Builder
			if Run([]string{path}, &out) == nil {
				accepted++
				says(t, out.String(), "Verdict", "!NaN", "!+Inf")
			}
		}
	}
	if accepted == 0 {
		t.Error("no damaged file got past reading")
	}
}
