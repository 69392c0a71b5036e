package advise

import (
	"maps"
	"regexp"
	"slices"
	"time"
)

// A fit is the advice for a site: what to use, why, and the page to read, if any. If
// the change can break a program, check says how, and what to make sure of.
type fit struct{ use, why, check, page string }

const (
	checkCopies = "A read gives a copy, so a change through it is lost: each must become a Set or an Update. " +
		"Entries cannot point at each other."
	checkReuse = "Nothing may use an object once it is back in the pool, where the next user overwrites it."
	checkArena = "Nothing may use the memory after Reset, which lets it be overwritten. Run memvet, and the tests with MEMYARD=guard=1."
	checkFree  = "Memory that is used after it is freed corrupts data or faults. Run the tests with MEMYARD=guard=1."
	checkShare = "Interned values share memory, so a store into one silently changes others. " +
		"Change only a copy from intern.Clone or DeepCopy, and run the tests with MEMYARD=guard=1."
)

// For memory that is held.
var (
	fitFrozen = fit{
		use: "frozen, if nothing writes to them",
		why: "One call of frozen.Copy stores equal parts once, hides the value from the collector and keeps its types.",
		check: "A store into a frozen value ends the process, even a count or a sort. Run all that uses the value under frozen.Rehearse " +
			"in a test. If entries do change, use offmap.Concurrent (docs/offmap.md).",
		page: "docs/frozen.md",
	}
	fitMap = fit{
		use: "offmap.Concurrent, if they are entries that are found by a key",
		why: "That map takes ordinary keys and values, and the collector sees none of them. " +
			"If the entries expire, use offcache.Typed (docs/offcache.md).",
		check: checkCopies, page: "docs/offmap.md",
	}
	fitIntern = fit{
		use: "intern, if they resemble each other",
		why: "Calling intern.Value on each stores their equal parts once, which saves RAM and marking. " +
			"If they have little in common, use offmap.Concurrent (docs/offmap.md).",
		check: checkShare, page: "docs/intern.md",
	}
	fitInformer = fit{
		use: "intern",
		why: "Give the informers intern.NewTable(intern.Options{}).Transform, with SetTransform or controller-runtime's DefaultTransform. " +
			"The equal parts of their objects are then stored once. Stripping managed fields saves more.",
		check: checkShare, page: "docs/intern.md",
	}
	fitInterned = fit{
		use: "nothing more",
		why: "See that every informer has the transform. Beyond that, strip fields that you do not read, or watch fewer objects.",
	}
	fitCache = fit{
		use: "offcache.Typed", why: "That cache keeps entries out of the collector's sight, under a limit in bytes.",
		check: checkCopies + " Any may be evicted.", page: "docs/offcache.md",
	}
	fitSorter = fit{
		use: "records.TypedSorter", why: "That sorter keeps values outside the Go heap, and spills to disk past a limit.",
		check: "The values come back as copies, to be read in order.", page: "docs/records.md",
	}
	fitBlocks = fit{
		use: "malloc, if they have no pointers",
		why: "Moving them saves RAM and not marking: the collector skips such blocks already, but lets the heap grow by their size. " +
			"GOMEMLIMIT may do as well.",
		check: "Each block needs one Free, after its last use. " + checkFree, page: "docs/malloc.md",
	}
	fitManaged = fit{use: "nothing more", why: "This is memyard's memory already."}
	fitReport  = fit{
		use: "frozen.Report", page: "docs/frozen.md",
		why: "They are copies from Thaw, or parts of a frozen value that stayed in ordinary memory. The report names each such part, and the reason.",
	}
)

// For garbage.
var (
	fitHTTP = fit{
		use: "sync.Pool", why: "Behind net/http, reusing objects saves as much as an arena for each request, and needs no library.",
		check: checkReuse, page: "docs/arena.md",
	}
	fitArena = fit{
		use: "arena, if they die together",
		why: "An arena allocates by moving a pointer and frees all at once, as at the end of a batch. " +
			"If this is an append that grows, give the slice its capacity instead.",
		check: checkArena, page: "docs/arena.md",
	}
	fitBuffers = fit{
		use: "sync.Pool", why: "Reusing a whole buffer needs no library. Use bytepool only if buffers are freed in parts or need a limit.",
		check: checkReuse, page: "docs/bytepool.md",
	}
	fitGetIn = fit{
		use: "GetIn", why: "Each Get decodes a copy on the Go heap, and GetIn puts it in an arena.",
		check: checkArena, page: "docs/arena.md",
	}
	fitGRPC = fit{
		use: "adapt/grpcmem", why: "With FreeDropped it takes gRPC's buffers off the Go heap, but not the decoded messages.",
		check: "A codec of your own must not keep the bytes that it is given. " + checkFree, page: "docs/arrow-and-grpc.md",
	}
	fitArrow = fit{
		use: "adapt/arrowmem", why: "The adapter keeps Arrow's buffers outside the Go heap.",
		check: "Each array needs its Release, and no slice or string from it may be kept past that. " + checkFree, page: "docs/arrow-and-grpc.md",
	}
	fitZ = fit{
		use: "memyard replace-z", why: "Without cgo, ristretto's z takes its buffers from the Go heap. That command puts them on memyard.",
		check: "Buffers are then really freed, so copy any value that you keep past its transaction. " + checkFree, page: "docs/migrating-from-z.md",
	}
	fitDecoder  = fit{use: "plain Go", why: "No arena reaches inside an encoder or decoder. Decode into structs with only the fields that you need."}
	fitText     = fit{use: "plain Go", why: "Append into a reused buffer, or use a form that returns no new slice, such as strconv.AppendInt or strings.SplitSeq."}
	fitLibrary  = fit{use: "plain Go", why: "No arena reaches inside a library. Call it less, or reuse what it returns."}
	fitEvents   = fit{use: "plain Go", why: "Each event is decoded into a new object. Watch fewer objects, or only their metadata."}
	fitEarlier  = fit{use: "nothing", why: "So this garbage is probably from an earlier time, such as the program's start."}
	fitOriginal = fit{
		use: "nothing", page: "docs/frozen.md",
		why: "The original and the scratch of a copy are garbage once it is made. If their peak matters, frozen.Load needs no original.",
	}
	fitHeldFirst = fit{use: "nothing yet", why: "Deal with what it holds first, and profile again."}
	fitNotYours  = fit{use: "nothing", why: "None of your code is on these stacks. That leaves the library's own settings, and GOGC."}
)

const (
	bufferBytes = 4 << 10  // an average object above it is taken for a buffer
	blockBytes  = 32 << 10 // and above this, for a block of plain data
)

var (
	cacheName = regexp.MustCompile(`[cC]ache|LRU|Lru|\blru|simplelru|[mM]emoi[sz]e|/otter|/ristretto|/theine`)
	typedGet  = regexp.MustCompile(`^` + regexp.QuoteMeta(memyardModule) + `/(offmap\.\(\*Concurrent|offcache\.\(\*Typed)\[.*\]\)\.Get$`)
	decoders  = []string{"encoding/", "reflect.", "database/sql.", "google.golang.org/protobuf/", "gopkg.in/yaml", "go.yaml.in/",
		"sigs.k8s.io/json", "sigs.k8s.io/yaml", "github.com/golang/protobuf/", "github.com/json-iterator/", "github.com/goccy/go-json"}
	buffers = []string{"io.ReadAll", "os.ReadFile", "bytes.(*Buffer)", "bufio.New"}
	text    = []string{"fmt.", "strings.", "strconv.", "bytes."}
)

// An advice is a fit, and the evidence for it in the profiles.
type advice struct {
	evidence string
	fit
}

// forLibrary covers the libraries that memyard has an adapter for.
func forLibrary(s *site, w way) (advice, bool) {
	library := w.library
	if !s.own {
		library = s.function
	}
	switch {
	case hasPrefix(library, memyardModule+"/"), s.function == internSite:
		return advice{"", fitManaged}, true
	case hasPrefix(library, "github.com/dgraph-io/badger/", "github.com/dgraph-io/ristretto/v2/z.") && s.averageBytes() >= bufferBytes:
		return advice{"These are large objects of Badger or z.", fitZ}, true
	case hasPrefix(library, "github.com/apache/arrow") && s.averageBytes() >= bufferBytes:
		return advice{"These are large objects of Arrow.", fitArrow}, true
	case hasPrefix(library, "google.golang.org/grpc") && s.averageBytes() >= bufferBytes:
		return advice{"These are large objects of gRPC.", fitGRPC}, true
	}
	return advice{}, false
}

func adviseHeld(s *site, cpu *cpuUse, heap *heapUse) advice {
	w := s.mainWay()
	switch {
	case s.function == informerSite && heap.made[internSite] > 0:
		return advice{"The program uses intern already.", fitInterned}
	case s.function == informerSite:
		return advice{"An informer's cache keeps each object that it decodes.", fitInformer}
	case hasPrefix(w.library, memyardModule+"/arena."):
		return advice{"These are an arena's chunks, and those with pointers are marked like any other memory.", fitFrozen}
	case hasPrefix(w.library, memyardModule+"/frozen.") && s.averageBytes() < bufferBytes:
		return advice{"These are small objects, so they are not frozen.", fitReport}
	}
	if a, ok := forLibrary(s, w); ok {
		return a
	}
	switch {
	case cacheName.MatchString(w.library) || cacheName.MatchString(s.function):
		return advice{"By its name, this is a cache.", fitCache}
	case !s.own:
		return advice{"", fitNotYours}
	case cpu.share(sortingNear(s, cpu)) >= notableShare:
		return advice{"It or its caller spends much CPU on sorting.", fitSorter}
	case hasPrefix(w.library, "sync.(*Map)."):
		return advice{"They are in a sync.Map.", fitMap}
	case s.averageBytes() >= blockBytes:
		return advice{"These are few, large blocks.", fitBlocks}
	}
	var changing string
	switch lately, known := heap.madeLately(s); {
	case w.inHandler:
		changing = "HTTP handlers make them."
	case cpu.fillsMap[s.function]:
		changing = "The CPU profile shows it storing into a map."
	case cpu.allocators[s.function] != nil:
		changing = "The CPU profile shows it allocating."
	case heap.mayBeInFlight(s):
		changing = "Most of what it has made is gone."
	case known && lately > 0:
		changing = "It allocated between the last two heap profiles."
	default:
		return advice{"A profile cannot show whether they change.", fitFrozen}
	}
	if hasPrefix(w.library, decoders...) {
		return advice{changing + " They come from a decoder.", fitIntern}
	}
	return advice{changing, fitMap}
}

// freezes reports whether a function holds a value that it has frozen.
func freezes(function string, heap *heapUse) bool {
	if s := heap.held[function]; s != nil {
		for w := range s.ways {
			if hasPrefix(w.library, memyardModule+"/frozen.Copy") {
				return true
			}
		}
	}
	return false
}

// buildsOriginal reports whether a site's garbage is probably what frozen.Copy was given.
func buildsOriginal(s *site, cpu *cpuUse, heap *heapUse) bool {
	if freezes(s.function, heap) {
		return true
	}
	// A caller such as main may go on to other work, which a CPU profile would show.
	return cpu.allocators[s.function] == nil &&
		slices.ContainsFunc(slices.Collect(maps.Keys(s.callers)), func(caller string) bool { return freezes(caller, heap) })
}

// sortingNear returns the time that a site or its direct callers spent in sorts.
func sortingNear(s *site, cpu *cpuUse) time.Duration {
	spent := cpu.sorting[s.function]
	for caller := range s.callers {
		spent = max(spent, cpu.sorting[caller])
	}
	return spent
}

// hasStopped reports whether a site's garbage is from before the CPU profile: that has no
// allocation there, although the site's share of the objects would have given it several samples.
func hasStopped(s *site, cpu *cpuUse, heap *heapUse) bool {
	const severalSamples = 50 * time.Millisecond
	expected := float64(cpu.allocating) * ratio(s.objects, totalOf(heap.sinceStart).objects)
	return heap.deltas == 0 && cpu.allocators[s.function] == nil && expected >= float64(severalSamples)
}

func adviseGarbage(s *site, cpu *cpuUse, heap *heapUse) advice {
	if buildsOriginal(s, cpu, heap) {
		return advice{"It or its caller calls frozen.Copy, so this may be the original.", fitOriginal}
	}
	if hasStopped(s, cpu, heap) {
		return advice{"The CPU profile shows no allocation here.", fitEarlier}
	}
	w := s.mainWay()
	if typedGet.MatchString(w.library) {
		return advice{"", fitGetIn}
	}
	if a, ok := forLibrary(s, w); ok {
		return a
	}
	held := heap.held[s.function]
	switch {
	case s.function == informerSite:
		return advice{"", fitEvents}
	case !s.own:
		return advice{"", fitNotYours}
	case held != nil && held.bytes >= smallHeapBytes/2 && !heap.mayBeInFlight(held):
		return advice{"It also holds much, so this may be left from building or replacing that data.", fitHeldFirst}
	case hasPrefix(w.library, decoders...):
		return advice{"", fitDecoder}
	case hasPrefix(w.library, buffers...) || w.library == "" && s.averageBytes() >= bufferBytes:
		return advice{"These look like buffers.", fitBuffers}
	case hasPrefix(w.library, text...):
		return advice{"", fitText}
	case w.library != "":
		return advice{"", fitLibrary}
	case w.inHandler:
		return advice{"Your own code makes them, in an HTTP handler.", fitHTTP}
	}
	return advice{"Your own code makes them.", fitArena}
}
