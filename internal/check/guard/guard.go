// Package guard puts blocks where misuse faults: each ends at an inaccessible
// page, and becomes inaccessible itself when it is freed.
//
// All blocks lie in one mapping, the ring, which is reserved at first use. Its OS
// pages are handed out in a circle, so that a freed block stays inaccessible for as
// long as possible. A table leads from each page to the block that last had it.
//
// Go memory can be made to fault too, by a fence.
//
// Every function is called inside xunsafe.HideSync.
package guard

import (
	"math/bits"
	"strconv"
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	ringSize = 64 << 20 << (bits.UintSize / 64 * 2)

	// Each live block splits the ring's mapping in three, and Linux allows a
	// process 65,530 mappings.
	mostLive = 8192
)

// A Block is one guarded allocation. It is not changed once it is in the table; a
// free puts another in its place.
type Block struct {
	// report is what a fault prints. A string has the layout of the OS's iovec, so the
	// signal handler passes this array straight to writev.
	report [reportParts]string

	Owner            *registry.Owner
	Addr             uintptr
	Size             int
	Allocated, Freed *registry.Site // Freed is nil while it is live

	first, pages int // without the inaccessible page that follows
}

const reportParts = 4

// faultMap is what the signal handler reads.
type faultMap struct {
	start, size atomic.Uintptr
	pageShift   uintptr
	table       []atomic.Pointer[Block] // by page
}

var ringPages faultMap

var ring struct {
	invariant.Mutex[invariant.Guard]
	tried      bool // to reserve the mapping
	hasHandler bool
	cursor     int // the page at which the next search starts
	live       int
	liveMemory int64
}

// Contains reports whether addr lies in the ring.
func Contains(addr uintptr) bool {
	size := ringPages.size.Load() // read first, because reserveRing stores it last
	return addr-ringPages.start.Load() < size
}

// Lookup returns the block whose pages addr lies in or just after, or nil.
//
//go:norace
func Lookup(addr uintptr) *Block {
	if !Contains(addr) {
		return nil
	}
	return ringPages.table[(addr-ringPages.start.Load())>>ringPages.pageShift].Load()
}

//go:norace
func reserveRing() {
	ring.tried = true
	mapping, err := vmem.Reserve(ringSize, 0)
	if err != nil {
		return
	}
	if vmem.Protect(mapping) != nil {
		vmem.Release(mapping)
		return
	}
	ringPages.pageShift = uintptr(bits.TrailingZeros(uint(vmem.PageSize())))
	ringPages.table = make([]atomic.Pointer[Block], ringSize>>ringPages.pageShift)
	ringPages.start.Store(xunsafe.Address(mapping))
	ringPages.size.Store(ringSize)
	handleFaults()
}

//go:norace
func handleFaults() {
	if !ring.hasHandler {
		ring.hasHandler = true
		installFaultHandler()
	}
}

// Alloc returns a zeroed block of n > 0 bytes, as close to an inaccessible page
// as align allows. It returns nil if the OS has no guards, or if the live blocks
// of the process would take more than memoryCap.
//
//go:norace
func Alloc(owner *registry.Owner, site *registry.Site, n, align int, memoryCap int64) *Block {
	page := vmem.PageSize()
	if align > page || n > ringSize/4 {
		return nil
	}
	b := &Block{Owner: owner, Size: n, Allocated: site, pages: (n + page - 1) / page}
	ring.Lock()
	defer ring.Unlock()
	if !ring.tried {
		reserveRing()
	}
	if ringPages.table == nil || ring.live == mostLive || int64(b.pages*page) > memoryCap-ring.liveMemory {
		return nil
	}
	if b.first = findPages(b.pages + 1); b.first < 0 || vmem.Unprotect(b.Pages()) != nil {
		return nil
	}
	b.Addr = xunsafe.Address(b.Pages()) + uintptr(xunsafe.AlignDown(b.pages*page-n, align))
	b.report = [...]string{b.headline("access past the end"), site.SharedText(), "", ""}
	b.publish()
	ring.live++
	ring.liveMemory += int64(b.pages * page)
	return b
}

// findPages moves the cursor over count pages that no live block has, and returns
// the first, or -1.
//
//go:norace
func findPages(count int) int {
	run := 0
	for range len(ringPages.table) + count {
		if ring.cursor == len(ringPages.table) {
			ring.cursor, run = 0, 0
		}
		if b := ringPages.table[ring.cursor].Load(); b != nil && b.Freed == nil {
			run = 0
		} else {
			run++
		}
		if ring.cursor++; run == count {
			return ring.cursor - count
		}
	}
	return -1
}

// Free makes a live block inaccessible and gives its pages back to the OS.
//
//go:norace
func (b *Block) Free(site *registry.Site) {
	freed := *b
	freed.Freed = site
	freed.report = [...]string{b.headline("use after free"), b.Allocated.SharedText(), "and freed at\n", site.SharedText()}
	ring.Lock()
	defer ring.Unlock()
	freed.publish()
	if vmem.Protect(b.Pages()) != nil {
		vmem.Discard(b.Pages()) // this check is lost, but the next block must still find zeros
	}
	ring.live--
	ring.liveMemory -= int64(len(b.Pages()))
	invariant.NotNegative(ring.live, "the guarded blocks")
	invariant.NotNegative(ring.liveMemory, "the guarded bytes")
}

// Pages returns the accessible pages around the block.
//
//go:norace
func (b *Block) Pages() []byte {
	return xunsafe.BytesAt(ringPages.start.Load()+uintptr(b.first)<<ringPages.pageShift, b.pages<<ringPages.pageShift)
}

// publish enters b in the table, for its pages and the inaccessible one after them.
//
//go:norace
func (b *Block) publish() {
	for page := b.first; page <= b.first+b.pages; page++ {
		ringPages.table[page].Store(b)
	}
}

//go:norace
func (b *Block) headline(misuse string) string {
	return "memyard: " + misuse + " of the " + strconv.Itoa(b.Size) + "-byte block at 0x" +
		strconv.FormatUint(uint64(b.Addr), 16) + " of " + b.Owner.Label() + ", allocated at\n"
}

// Report returns what a fault on the block's pages means.
//
//go:norace
func (b *Block) Report() string { return b.report[0] + b.report[1] + b.report[2] + b.report[3] }
