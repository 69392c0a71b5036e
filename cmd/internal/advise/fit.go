package advise

import (
	"regexp"
	"time"
)

// A fit is the advice for a site: what to use, why, and the page to read, if any.
type fit struct{ use, why, page string }

// For memory that is held.
var (
	fitFrozen = fit{"frozen", "One call of frozen.Copy hides a value from the collector and keeps its types, if it is " +
		"only read, or replaced whole. If entries change one by one, use offmap.Concurrent (docs/offmap.md).", "docs/frozen.md"}
	fitMap = fit{"offmap.Concurrent", "It takes ordinary keys and values, and the collector sees none of them. " +
		"If the entries never change, frozen is less work (docs/frozen.md). If they expire, use offcache.Typed (docs/offcache.md).", "docs/offmap.md"}
	fitCache = fit{"offcache.Typed", "It keeps entries out of the collector's sight, under a limit in bytes. " +
		"A read decodes a copy, so it suits values that are not changed in place.", "docs/offcache.md"}
	fitSorter = fit{"records.TypedSorter", "It sorts values outside the Go heap, and spills to disk past a limit, " +
		"if they are then read once, in order.", "docs/records.md"}
	fitBlocks = fit{"malloc, if they have no pointers", "That saves RAM and not marking: the collector skips such blocks already, " +
		"but lets the heap grow by their size. GOMEMLIMIT may do as well. If they have pointers, use frozen (docs/frozen.md).", "docs/malloc.md"}
	fitManaged = fit{use: "nothing more", why: "This is memyard's memory already."}
	fitReport  = fit{"frozen.Report", "They are copies from Thaw, or parts of a frozen value that stayed in ordinary memory. " +
		"The report names each such part, and the reason.", "docs/frozen.md"}
)

// For garbage.
var (
	fitHTTP = fit{"sync.Pool", "Behind net/http, reusing objects saves as much as an arena for each request, " +
		"and needs no library.", "docs/arena.md"}
	fitArena = fit{"arena", "It allocates by moving a pointer and frees all at once, if the objects die together, " +
		"as at the end of a batch. If this is an append that grows, give the slice its capacity instead.", "docs/arena.md"}
	fitBuffers = fit{"sync.Pool", "Reusing a whole buffer needs no library. " +
		"Use bytepool only if buffers are freed in parts or need a limit.", "docs/bytepool.md"}
	fitGetIn = fit{"GetIn", "Each Get decodes a copy on the Go heap, and GetIn puts it in an arena. " +
		"If the entries never change, frozen needs no copy (docs/frozen.md).", "docs/arena.md"}
	fitDecoder = fit{use: "plain Go", why: "No arena reaches inside an encoder or decoder. " +
		"Reuse the value that it fills, and decode into structs with only the fields that you need."}
	fitText    = fit{use: "plain Go", why: "Append into a reused buffer, or use a form that returns no new slice, such as strconv.AppendInt or strings.SplitSeq."}
	fitLibrary = fit{use: "plain Go", why: "No arena reaches inside a library. Call it less, or reuse what it returns."}
	fitGRPC    = fit{"adapt/grpcmem", "With FreeDropped it takes gRPC's buffers off the Go heap, but not the decoded messages.", "docs/arrow-and-grpc.md"}
	fitArrow   = fit{"adapt/arrowmem", "It is an allocator for Arrow's buffers, outside the Go heap.", "docs/arrow-and-grpc.md"}
	fitZ       = fit{"memyard replace-z", "Without cgo, ristretto's z takes its buffers from the Go heap. " +
		"That command puts them on memyard.", "docs/migrating-from-z.md"}
	fitEarlier  = fit{use: "nothing", why: "So this garbage is from an earlier time, such as the program's start."}
	fitNotYours = fit{use: "nothing", why: "None of your code is on these stacks, so only a higher GOGC makes them cheaper."}
)

const (
	bufferBytes = 4 << 10  // an average object above it is taken for a buffer
	blockBytes  = 32 << 10 // and above this, for a block of plain data
)

var (
	cacheName = regexp.MustCompile(`[cC]ache|LRU|Lru|\blru|simplelru|[mM]emoi[sz]e|/otter|/ristretto|/theine`)
	typedGet  = regexp.MustCompile(`^` + regexp.QuoteMeta(memyardModule) + `/(offmap\.\(\*Concurrent|offcache\.\(\*Typed)\[.*\]\)\.Get$`)
	decoders  = []string{"encoding/", "reflect.", "database/sql.", "google.golang.org/protobuf/", "gopkg.in/yaml", "go.yaml.in/"}
	buffers   = []string{"io.ReadAll", "os.ReadFile", "bytes.(*Buffer)", "bufio.New"}
	text      = []string{"fmt.", "strings.", "strconv.", "bytes."}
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
	case hasPrefix(library, memyardModule+"/"):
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

func adviseHeld(s *site, cpu *cpuUse) advice {
	w := s.mainWay()
	switch {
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
	case w.inHandler:
		return advice{"Requests make them and they stay, so this data changes as the program runs.", fitMap}
	case cpu.fillsMap[s.function]:
		return advice{"The CPU profile shows it storing into a map, so this data may change as the program runs.", fitMap}
	}
	return advice{"The profiles show nothing that changes them.", fitFrozen}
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
	case !s.own:
		return advice{"", fitNotYours}
	case held != nil && heap.average(held.amount).bytes >= smallHeapBytes/2:
		return advice{"It also holds much, so this may be left from building or replacing that data.",
			fit{use: "nothing yet", why: "Deal with what it holds first, and profile again."}}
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
