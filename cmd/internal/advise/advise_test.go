package advise

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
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
		"catalogue": {"Every collection marks", "set GOGC anew", "Held:", "main.loadCatalogue (programs.go:", "Use: frozen, if", "frozen.Rehearse", "Read: docs/frozen.md",
			"Garbage:", "main.offersFor", "Use: sync.Pool", "in an HTTP handler", "cannot tell", "Whether the data ever changes", "!To take"},
		"json": {"A higher GOGC would do", "GOGC=800", "too little to be worth moving", "main.handleOrder", "json.(*Decoder).Decode",
			"Use: plain Go", "!frozen", "!HTTP handler"},
		"quiet":    {"at most 1% of the CPU", "Little can be won", "!Use:", "!main."},
		"sorter":   {"main.readRows", "Then records.TypedSorter", "Garbage:", "Use: arena"},
		"sessions": {"cannot tell whether", "main.logIn", "Then offmap.Concurrent"},
	} {
		t.Run(name, func(t *testing.T) { says(t, advised(t, recorded(name+".cpu", name+".heap")...), want...) })
	}
}

// These are of programs that know nothing of memyard. testdata/README.md says how they were taken.
func TestOtherPeoplesPrograms(t *testing.T) {
	says(t, advised(t, recorded("controller.cpu", "controller.heap")...),
		"Little CPU can be won", informerSite, "(98%)", "Use: intern", "Check first:", "!keep the code", "!frozen")
	// Every put changes etcd's index.
	says(t, advised(t, recorded("etcd.cpu", "etcd.heap", "etcd.later")...),
		"Every collection marks", "mvcc.(*keyIndex).put", "Use: offmap.Concurrent", "Garbage:", "!Use: frozen", "!earlier time")
	says(t, advised(t, recorded("etcd.heap")...), "mvcc.(*keyIndex).put", "cannot show whether they change", "ends the process", "frozen.Rehearse")
	says(t, advised(t, recorded("compile.cpu", "compile.heap")...), "Held:", "too small to name", "Garbage:", "!Use: frozen")
}

func TestProfilesThatDoNotBelongTogether(t *testing.T) {
	withoutID := func(name string, moved int64) string {
		return fileOf(t, altered(name, func(p *profile.Profile) {
			p.Mapping[0].BuildID = ""
			for _, f := range p.Function {
				f.StartLine += moved
			}
		}))
	}
	for want, paths := range map[string][]string{
		"different programs": recorded("etcd.cpu", "controller.heap"),
		"different builds":   {withoutID("etcd.cpu", 0), withoutID("etcd.heap", 1)},
		"different runs":     recorded("catalogue.heap", "sessions.heap"),
	} {
		var out strings.Builder
		if err := Run(paths, &out); err == nil || out.Len() > 0 {
			t.Errorf("%s: got %v and %s", want, err, &out)
		} else {
			says(t, err.Error(), paths[0], want)
			says(t, err.Error(), paths[1])
		}
	}
	says(t, advised(t, withoutID("etcd.cpu", 0), withoutID("etcd.heap", 0)), "Verdict", "!hours apart")
	nextDay := fileOf(t, altered("etcd.heap", func(p *profile.Profile) { p.TimeNanos += int64(24 * time.Hour) }))
	says(t, advised(t, recorded("etcd.cpu")[0], nextDay), "24 hours apart")
}

func TestOneProfile(t *testing.T) {
	says(t, advised(t, recorded("json.cpu")...), "Marking", "A heap profile tells which", "main.handleOrder", TakeHeap, "!"+TakeCPU)
	says(t, advised(t, recorded("quiet.cpu")...), "Little can be won", TakeHeap, "!Use:")
	says(t, advised(t, recorded("catalogue.heap")...), "It takes a CPU profile", "Use: frozen", TakeCPU, "!"+TakeHeap, "!at most")
	says(t, advised(t, recorded("json.allocs")...), "a higher GOGC would do", "main.handleOrder", TakeCPU, "!"+TakeHeap)
	says(t, advised(t, recorded("json.delta")...), "while it was profiled", "main.handleOrder", TakeCPU, TakeHeap, "!Held:")
}

func TestOrderMakesNoDifference(t *testing.T) {
	paths := recorded("json.cpu", "sessions.cpu", "json.heap", "json.allocs", "json.delta")
	want := advised(t, paths...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		if got := advised(t, paths...); got != want {
			t.Fatalf("%q gives: %s\nwant: %s", paths, got, want)
		}
	}
}

func TestTheLatestSnapshotIsReported(t *testing.T) {
	held := regexp.MustCompile(`Held: .*? MiB`)
	earlier, later := held.FindString(advised(t, recorded("etcd.heap")...)), held.FindString(advised(t, recorded("etcd.later")...))
	says(t, advised(t, recorded("etcd.later", "etcd.heap")...), later, "!"+earlier)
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
		for _, m := range p.Mapping {
			if strings.Contains(m.File, "/") {
				t.Fatalf("%s names %s", path, m.File)
			}
		}
		for _, f := range p.Function {
			if strings.HasPrefix(f.Filename, "/") || strings.Contains(f.Filename, ":/") {
				t.Fatalf("%s names %s; build the recorder with -trimpath", path, f.Filename)
			}
		}
	}
}
