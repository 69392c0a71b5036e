package advise

import (
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

// sampleOf makes a sample from functions, the innermost first. One may be followed by "=" and its file.
func sampleOf(functions string, values ...int64) *profile.Sample {
	s := &profile.Sample{Value: values}
	for field := range strings.FieldsSeq(functions) {
		name, file, _ := strings.Cut(field, "=")
		s.Location = append(s.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name, Filename: file}}}})
	}
	return s
}

// reportOn takes hundredths of ten seconds of CPU by stack, and heap samples.
func reportOn(cpu map[string]int64, heap ...*profile.Sample) string {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu"}}}
	for functions, hundredths := range cpu {
		p.Sample = append(p.Sample, sampleOf(functions, hundredths*int64(100*time.Millisecond)))
	}
	return reportOf(withFunctions(p, cpuProfile), snapshotOf(heap...))
}

func reportOf(inputs ...input) string {
	return strings.Join(strings.Fields(must(measure(inputs)).compose()), " ")
}

func snapshotOf(samples ...*profile.Sample) input {
	return withFunctions(&profile.Profile{Sample: samples, SampleType: []*profile.ValueType{
		{Type: "alloc_objects"}, {Type: "alloc_space"}, {Type: "inuse_objects"}, {Type: "inuse_space"},
	}}, heapSnapshot)
}

func withFunctions(p *profile.Profile, k kind) input {
	for _, s := range p.Sample {
		for _, l := range s.Location {
			p.Function = append(p.Function, l.Line[0].Function)
		}
	}
	return input{Profile: p, kind: k}
}

func holding(functions string, objectBytes int64) *profile.Sample {
	return sampleOf(functions, 1<<30/objectBytes, 1<<30, 1<<30/objectBytes, 1<<30)
}

func dropping(functions string, objectBytes int64) *profile.Sample {
	return sampleOf(functions, 1<<30/objectBytes, 1<<30, 0, 0)
}

func TestEachSampleCountsOnce(t *testing.T) {
	says(t, reportOn(map[string]int64{
		"runtime.scanSpan runtime.gcDrain runtime.gcBgMarkWorker": 10,
		"runtime.gcDrainMarkWorkerIdle runtime.gcBgMarkWorker":    10,
		"runtime.gcAssistAlloc runtime.mallocgc main.f":           5,
		"runtime.(*sweepLocked).sweep runtime.mallocgc main.f":    3,
		"runtime.bgsweep": 2,
		"runtime.memclrNoHeapPointers runtime.mallocgcLarge main.f":         30,
		"runtime.memmove runtime.growslice main.f":                          15,
		"example.com/runtime.mallocgc example.com/app.runtime.gcDrain main": 25,
	}), "Marking 25% Allocating 30% Sweeping 5%", "at most 60% of the CPU, or 2.2 times", "idle took 10%", "!are rough")
}

func TestVerdicts(t *testing.T) {
	large := holding("main.load", 64)
	says(t, reportOn(map[string]int64{"main.f": 91, "runtime.gcDrain": 9}), "Little can be won", "!RAM")
	says(t, reportOn(map[string]int64{"main.f": 100}, large), "Little CPU can be won", "missed the collections", "Use: frozen")
	says(t, reportOn(map[string]int64{"main.f": 80, "runtime.mallocgc main.f": 20}), "Marking costs little", "20% for allocating", "!Try GOGC")
	says(t, reportOn(map[string]int64{"main.f": 70, "runtime.gcDrain": 30}, large), "17 million objects in 1.0 GiB", "3.0 GiB, against 2.0 GiB")
	says(t, reportOn(map[string]int64{"main.f": 70, "runtime.gcDrain": 30}, sampleOf("main.load", 1000, 40<<20, 1000, 40<<20)),
		"would do", "GOGC=400", "about 200 MiB", "main.load", "!Use:")
	says(t, reportOn(map[string]int64{"runtime.gcDrain": 1}, large), "too little to measure", TakeCPU, "!at most")
}

// A user profiles again after following the advice.
func TestAFrozenValueIsNotMovedAgain(t *testing.T) {
	image := holding(imageFunc+" "+memyardModule+"/frozen.Copy[...] main.load", 1<<30)
	busy := map[string]int64{"main.f": 70, "runtime.gcDrain": 30}
	says(t, reportOn(map[string]int64{"main.f": 100}, image), "1.0 GiB is frozen already", "GOGC=25 makes that 1.2 GiB", "besides what is frozen", "!What you move")
	says(t, reportOn(busy, image), "collections are too frequent", "!Every collection marks", "!Try GOGC")
	says(t, reportOn(nil, image), "frozen already", "!Try GOGC")
	says(t, reportOn(busy, image, holding("main.index", 64)), "marks 17 million objects in 1.0 GiB", "6.0 GiB, against 4.0 GiB")
}

func TestAHeapWithNoLiveSampleIsTiny(t *testing.T) {
	busy := map[string]int64{"main.f": 70, "runtime.gcDrain": 30}
	says(t, reportOn(busy, dropping("main.f", 64)), "Try GOGC=800", "!A heap profile tells which", "!?gc=1")
	says(t, reportOn(busy), "A heap profile tells which", "?gc=1")
}

func TestGarbageFromTheStartGetsNoPackage(t *testing.T) {
	says(t, reportOn(map[string]int64{"main.serve": 70, "runtime.mallocgc main.serve": 30}, dropping("main.serve", 32), dropping("main.load", 64)),
		"main.serve", "Use: arena", "main.load", fitEarlier.why)
}

func TestFits(t *testing.T) {
	const handler = " net/http.HandlerFunc.ServeHTTP net/http.(*conn).serve"
	busy := map[string]int64{"runtime.gcDrain": 50, "runtime.mapassign_faststr main.count": 50}
	for _, c := range []struct {
		sample *profile.Sample
		want   fit
	}{
		{holding("encoding/json.Unmarshal main.load", 64), fitFrozen},
		{holding("main.count", 64), fitMap},
		{holding("encoding/json.Unmarshal main.put"+handler, 64), fitIntern},
		{holding(memyardModule+"/intern.Value[...] main.put", 64), fitManaged},
		{holding("main.logIn"+handler, 64), fitMap},
		{holding("sync.(*Map).Store main.add", 64), fitMap},
		{holding("main.(*userCache).put"+handler, 64), fitCache},
		{holding("github.com/hashicorp/golang-lru/v2.(*Cache[...]).Add=lru@v2.0.7/lru.go main.add", 64), fitCache},
		{holding("main.load", 1<<20), fitBlocks},
		{holding(memyardModule+"/frozen.Copy[...] main.load", 1<<30), fitManaged},
		{holding(memyardModule+"/frozen.Copy[...] main.load", 64), fitReport},
		{holding(memyardModule+"/arena.New[...] main.load", 1<<16), fitFrozen},
		{dropping(memyardModule+"/offmap.(*Concurrent[go.shape.int,go.shape.string]).Get main.find", 64), fitGetIn},
		{dropping(memyardModule+"/offcache.(*Typed[...]).Get main.find", 64), fitGetIn},
		{holding("github.com/dgraph-io/badger/v4.(*DB).flush=badger/v4@v4.9.6/db.go", 1<<20), fitZ},
		{dropping("github.com/apache/arrow-go/v18/arrow/array.New=a@v18.0.0/a.go main.f", 1<<20), fitArrow},
		{dropping("google.golang.org/grpc.recv=app/vendor/grpc/a.go", 1<<16), fitGRPC},
		{dropping("main.parse", 64), fitArena},
		{dropping("main.parse"+handler, 64), fitHTTP},
		{dropping("main.read", 1<<16), fitBuffers},
		{dropping("io.ReadAll main.read", 512), fitBuffers},
		{dropping("fmt.Sprintf main.label", 32), fitText},
		{dropping("reflect.New encoding/xml.Unmarshal main.f", 32), fitDecoder},
		{dropping("regexp.Compile main.f", 32), fitLibrary},
		{dropping("net/http.readRequest net/http.(*conn).serve", 64), fitNotYours},
	} {
		says(t, reportOn(busy, c.sample), "Use: "+c.want.use, c.want.why, c.want.check, c.want.page)
	}
}

func TestAdviceThatCanBreakAProgramSaysWhatToCheck(t *testing.T) {
	for _, f := range []fit{
		fitFrozen, fitMap, fitIntern, fitInformer, fitCache, fitSorter, fitBlocks, fitHTTP, fitArena, fitBuffers, fitGetIn, fitGRPC, fitArrow, fitZ,
	} {
		r := report{explained: map[fit]bool{}}
		r.advice(advice{fit: f})
		says(t, r.text.String(), "Use: ", "Check first: ")
	}
}

func TestSitesAreRanked(t *testing.T) {
	says(t, reportOn(nil, holding("main.fewer", 64), holding("main.most", 16), sampleOf("main.tiny", 9, 99, 9, 99),
		dropping("main.less", 64), dropping("main.more", 32), dropping("main.more", 32), dropping("runtime/pprof.write main.dump", 8)),
		"Held:", "main.most", "(80%) in 1.0 GiB (50%)", "main.fewer", "Garbage:", "main.more", "main.less", "!main.tiny", "!main.dump")
}

func TestTheSiteIsTheUsersCode(t *testing.T) {
	for functions, want := range map[string]string{
		"strings.Clone shop/store.Load main.main":                                   "store.Load",
		"slices.Clone[example.com/a.T] example.com/a.Map[example.com/b.T].func1":    "a.Map.func1",
		"go.uber.org/zap.New=/go/pkg/mod/go.uber.org/zap@v1.2.3/a.go main.run":      "main.run",
		"go.example.org/app/v2.Run=/home/jo@vm/app/a.go main.main":                  "app/v2.Run",
		"a.org/lib.F=/src/app/vendor/a.org/lib/a.go main.run":                       "main.run",
		"aeshashbody type:.hash.a.org/b.T main.(*T).M=<autogenerated> main.run":     "main.run",
		"a.org/lib.F=a.org/lib@v1.0.0/f.go a.org/app/db.Load=a.org/app@v1.0.0/d.go": "db.Load",
	} {
		installed := programOf([]input{snapshotOf(sampleOf("main.main=a.org/app@v1.0.0/main.go"))})
		if c := installed.cut(stackOf(sampleOf(functions))); !c.own || shortName(c.site.function) != want {
			t.Errorf("%s: got %+v, want %s", functions, c.site, want)
		}
	}
}

// The closure of a function that was inlined bears the name of that function's caller.
func TestALibrarysClosureIsNotTheUsersCode(t *testing.T) {
	for _, library := range []string{
		"main.main.StripPrefix.func2=/opt/go/src/net/http/server.go runtime.main=/opt/go/src/runtime/proc.go",
		"main.main.StripPrefix.func2=net/http/server.go",
		"main.main.SplitSeq.func2-range1=strings/iter.go",
		"main.main.Logger.func2=/mod/a.org/lib@v1.0.0/log.go",
		"main.main.All.func2=/src/yard/offmap/map.go " + memyardModule + "/offmap.New=/src/yard/offmap/new.go",
		"uuid.New=uuid/uuid.go",
	} {
		says(t, reportOn(nil, holding(library+" main.serve.func1=/src/app/serve.go", 64)), "main.serve.func1 (serve.go:", "!main.main.StripPrefix")
	}
	// Nor does a dependency's file make it the main module.
	says(t, reportOn(nil, holding("a.org/lib.F=a.org/lib@v1.0.0/f.go main.run.F.func1=a.org/lib@v1.0.0/f.go main.run=app/main.go", 64)), "main.run (main.go:")
}

func TestEveryStandardPackageIsKnown(t *testing.T) {
	entries, _ := os.ReadDir(filepath.Join(build.Default.GOROOT, "src"))
	for _, e := range entries {
		isPackage := e.IsDir() && !slices.Contains([]string{"arena", "builtin", "cmd", "testdata"}, e.Name())
		if isPackage && !(frame{function: e.Name() + ".F"}).hasStandardName() {
			t.Errorf("%s is taken for the user's code", e.Name())
		}
	}
}

func TestWorkUnderALabelCounts(t *testing.T) {
	says(t, reportOn(nil, holding("main.load runtime/pprof.Do main.main", 64), dropping("main.parse runtime/pprof.Do main.main", 64)),
		"Held: 17 million objects in 1.0 GiB", "main.load", "Garbage: 17 million", "main.parse")
}

func TestGarbageInFlightIsNotTakenForData(t *testing.T) {
	busy := map[string]int64{"runtime.mallocgc main.serve": 70, "runtime.gcDrain": 30}
	serving := func(gib int64) *profile.Sample { return sampleOf("main.serve", gib<<25, gib<<30, 3<<20, 96<<20) }
	says(t, reportOn(busy, serving(8)), "cannot tell whether 96 MiB", "pause the load", "may be garbage in flight", "Use: nothing until you know",
		"Garbage:", "Use: arena", "!Every collection marks", "!frozen")
	says(t, reportOn(busy, serving(8), holding("main.load", 64)), "cannot tell whether 96 MiB", "marks 17 million objects in 1.0 GiB")

	says(t, reportOf(snapshotOf(serving(8)), snapshotOf(serving(9))), "cannot tell whether")
	says(t, reportOf(snapshotOf(serving(8)), snapshotOf(serving(8))), "cannot tell whether") // no collection came between them
	says(t, reportOf(snapshotOf(serving(8)), snapshotOf(serving(8), dropping("main.tick", 64))), "in the latest of 2", "!in flight", "!until you know")
}

func TestTheOriginalOfAFrozenValueNeedsNoChange(t *testing.T) {
	image := holding(imageFunc+" "+memyardModule+"/frozen.Copy[...] main.reload", 1<<30)
	for _, builder := range []string{"main.reload", "main.build main.reload"} {
		says(t, reportOn(nil, image, dropping(builder, 64)), "Garbage:", fitOriginal.why, "!left from building", "!arena")
	}
}

func TestInformers(t *testing.T) {
	cached := holding("sigs.k8s.io/json.Unmarshal=json@v1.0.0/j.go "+informerFuncs[0]+"=api@v1.0.0/w.go", 64)
	const store = "k8s.io/client-go/tools/cache.(*DeltaFIFO).Add=client@v1.0.0/f.go"
	says(t, reportOn(nil, cached), "!"+informerSite) // a watch alone keeps nothing
	says(t, reportOn(nil, cached, dropping(store, 64)), informerSite, fitInformer.why, fitInformer.check)
	says(t, reportOn(nil, cached, holding(memyardModule+"/intern.(*Table).Transform "+store, 64)), "uses intern already", "!"+fitInformer.why)
}

// sourceIn returns the Go files of a folder, joined.
func sourceIn(dir string) string {
	var all strings.Builder
	for _, file := range must(filepath.Glob(filepath.Join(dir, "*.go"))) {
		all.Write(must(os.ReadFile(file)))
	}
	return all.String()
}

// A function that a release of Go renames would silently lower a share.
func TestTheRuntimeHasTheseFunctions(t *testing.T) {
	source := sourceIn(filepath.Join(build.Default.GOROOT, "src", "runtime"))
	if source == "" {
		t.Skip("the runtime's source is not here")
	}
	for _, names := range [][]string{markingFuncs, sweepingFuncs, allocatingFuncs, {idleMarkingFunc}} {
		for _, name := range names {
			if name = name[strings.LastIndex(name, ".")+1:]; !strings.Contains(source, "func "+name) && !strings.Contains(source, ") "+name+"(") {
				t.Errorf("the runtime has no %s", name)
			}
		}
	}
}

func TestAdviceNamesWhatExists(t *testing.T) {
	const root = "../../.."
	advice := string(must(os.ReadFile("fit.go")))
	for _, page := range regexp.MustCompile(`docs/[\w-]+\.md`).FindAllString(advice, -1) {
		if _, err := os.Stat(filepath.Join(root, page)); err != nil {
			t.Error(err)
		}
	}
	for _, name := range regexp.MustCompile(`\b(frozen|intern|offmap|offcache|records)\.([A-Z]\w+)`).FindAllStringSubmatch(advice, -1) {
		if !regexp.MustCompile(`\n(func|type) ` + name[2] + `\b`).MatchString(sourceIn(filepath.Join(root, name[1]))) {
			t.Errorf("there is no %s", name[0])
		}
	}
}
