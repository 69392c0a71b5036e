package z

import (
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	// maxTags bounds the heaps of a program that makes up tags as it goes.
	// Further tags share the last one.
	maxTags     = 64 << (4 * is64Bit)
	lastTagName = "(further tags)"
)

// A taggedHeap holds and counts the blocks of one tag, for as long as the process
// lasts.
type taggedHeap struct {
	fingerprint
	heap *heap
	tag  string
}

// Whatever touches tags is marked go:norace and, where the heaps allow it, hides
// its synchronisation, so that allocating does not order the callers' goroutines.
var tags struct {
	recent [256]atomic.Pointer[taggedHeap] // a cache of byName
	byName sync.Map                        // string to *taggedHeap

	mu     invariant.Mutex[invariant.CompatTable] // guards adding a tag
	budget *memyard.Budget
	all    [maxTags]taggedHeap
	count  atomic.Int32 // of all
}

// SetBudget caps the memory behind [Calloc], and so behind every [Allocator] and
// in-memory [Buffer]. It is an error to call it after the first allocation. The
// original has no such function.
//
//go:norace
func SetBudget(budget *memyard.Budget) error {
	tags.mu.Lock()
	defer tags.mu.Unlock()
	if tags.count.Load() > 0 {
		return invalid("SetBudget must be called before the first allocation")
	}
	tags.budget = budget
	return nil
}

// A fingerprint is the length and both ends of a tag. Up to wholeFingerprint
// bytes it is all of the tag, so comparing needs no call.
type fingerprint struct {
	head, tail uint64
	length     int
}

const wholeFingerprint = 16

func fingerprintOf(tag string) fingerprint {
	if len(tag) >= 8 {
		return fingerprint{word(tag), word(tag[len(tag)-8:]), len(tag)}
	}
	var head uint64
	for i := range len(tag) {
		head = head<<8 | uint64(tag[i])
	}
	return fingerprint{head, 0, len(tag)}
}

func word(s string) uint64 { return binary.NativeEndian.Uint64([]byte(s[:8])) }

//go:norace
func heapFor(tag string) *heap {
	f := fingerprintOf(tag)
	slot := &tags.recent[(3*f.head+f.tail)*0x9e3779b97f4a7c15>>56]
	hideSync()
	t := slot.Load()
	if t == nil || t.head != f.head || t.tail != f.tail || t.length != f.length || len(tag) > wholeFingerprint && t.tag != tag {
		t = findTag(tag)
		slot.Store(t)
	}
	showSync()
	return t.heap
}

//go:norace
func findTag(tag string) *taggedHeap {
	if t := knownTag(tag); t != nil {
		return t
	}
	tags.mu.Lock()
	defer tags.mu.Unlock()
	if t := knownTag(tag); t != nil {
		return t
	}
	switch tags.count.Load() {
	case maxTags:
		return &tags.all[maxTags-1]
	case maxTags - 1:
		tag = lastTagName
	}
	tag = strings.Clone(tag) // it may be a view of memory that will be freed
	t := &tags.all[tags.count.Load()]
	showSync() // the heap joins registries, whose locks must be seen
	t.tag, t.fingerprint, t.heap = tag, fingerprintOf(tag), newHeap("z: "+tag, tags.budget)
	hideSync()
	tags.count.Add(1)
	tags.byName.Store(tag, t)
	return t
}

func knownTag(tag string) *taggedHeap {
	found, _ := tags.byName.Load(tag)
	t, _ := found.(*taggedHeap)
	return t
}

func tagCount() int {
	hideSync()
	defer showSync()
	return int(tags.count.Load())
}

//go:norace
func heapAt(index int) *heap { return tags.all[index].heap }

//go:norace
func tagAt(index int) string { return tags.all[index].tag }
