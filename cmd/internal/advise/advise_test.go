package advise

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// recorded returns the paths of profiles that testdata/record wrote.
func recorded(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join("testdata", name+".pprof"))
	}
	return paths
}

// advised returns the report with each run of white space made one space.
func advised(t *testing.T, paths ...string) string {
	t.Helper()
	var out strings.Builder
	if err := Run(paths, &out); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

// says checks that the report has the texts in this order, and none of those that start with "!".
func says(t *testing.T, report string, texts ...string) {
	t.Helper()
	rest := report
	for _, text := range texts {
		var found bool
		if unwanted, negated := strings.CutPrefix(text, "!"); negated {
			found = !strings.Contains(report, unwanted)
		} else {
			_, rest, found = strings.Cut(rest, text)
		}
		if !found {
			t.Errorf("want %q in: %s", text, report)
			return
		}
	}
}

func TestRealRuns(t *testing.T) {
	for name, want := range map[string][]string{
		"catalogue": {"Every collection marks", "lower after frozen", "Held:", "main.loadCatalogue (programs.go:", "Use: frozen", "Read: docs/frozen.md",
			"Garbage:", "main.offersFor", "Use: sync.Pool", "in an HTTP handler", "cannot tell", "Whether the data ever changes", "!To take"},
		"json": {"A higher GOGC would do", "GOGC=800", "too little to be worth moving", "main.handleOrder", "json.(*Decoder).Decode",
			"Use: plain Go", "!frozen", "!HTTP handler"},
		"quiet":    {"at most 1% of the CPU", "Little can be won", "!Use:", "!main."},
		"sorter":   {"main.readRows", "Use: records.TypedSorter", "Garbage:", "Use: nothing yet"},
		"sessions": {"main.logIn", "Use: offmap.Concurrent"},
	} {
		t.Run(name, func(t *testing.T) { says(t, advised(t, recorded(name+".cpu", name+".heap")...), want...) })
	}
}

func TestOneProfile(t *testing.T) {
	says(t, advised(t, recorded("json.cpu")...), "Marking", "A heap profile tells which", "main.handleOrder", takeHeap, "!"+takeCPU)
	says(t, advised(t, recorded("quiet.cpu")...), "Little can be won", takeHeap, "!Use:")
	says(t, advised(t, recorded("catalogue.heap")...), "It takes a CPU profile", "Use: frozen", takeCPU, "!"+takeHeap, "!at most")
	says(t, advised(t, recorded("json.allocs")...), "a higher GOGC would do", "main.handleOrder", takeCPU, "!"+takeHeap)
	says(t, advised(t, recorded("json.delta")...), "while it was profiled", "main.handleOrder", takeCPU, takeHeap, "!Held:")
}

func TestOrderMakesNoDifference(t *testing.T) {
	paths := recorded("catalogue.cpu", "sessions.cpu", "catalogue.heap", "sessions.heap", "json.allocs", "json.delta")
	want := advised(t, paths...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		if got := advised(t, paths...); got != want {
			t.Fatalf("%q gives: %s\nwant: %s", paths, got, want)
		}
	}
}

func TestSnapshotsAreAveraged(t *testing.T) {
	twice := advised(t, recorded("catalogue.heap", "catalogue.heap")...)
	if got, want := strings.ReplaceAll(twice, ", averaged over 2 profiles", ""), advised(t, recorded("catalogue.heap")...); got != want || got == twice {
		t.Errorf("got: %s\nwant: %s", twice, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func unzipped(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

func zipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(w.Write(data))
	must(0, w.Close())
	return b.Bytes()
}

func fileOf(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "my file")
	must(0, os.WriteFile(path, data, 0o666))
	return path
}

func TestGzipOrNot(t *testing.T) {
	for _, path := range recorded("json.cpu", "json.heap") {
		plain := unzipped(path)
		for layers, data := range [][]byte{plain, zipped(plain), zipped(zipped(plain))} {
			if got, want := advised(t, fileOf(t, data)), advised(t, path); got != want {
				t.Errorf("%s in %d layers gives: %s", path, layers, got)
			}
		}
	}
}

func TestRecordedProfilesHaveNoAbsolutePaths(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.pprof")) {
		p, _, err := load(path)
		must(0, err)
		for _, f := range p.Function {
			if strings.HasPrefix(f.Filename, "/") || strings.Contains(f.Filename, ":/") {
				t.Fatalf("%s names %s; build the recorder with -trimpath", path, f.Filename)
			}
		}
	}
}
