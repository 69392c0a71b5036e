//go:build jemalloc && cgo

package z

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/jemalloc"
)

const heapKind = "jemalloc"

type heap struct{ *jemalloc.Allocator }

// The race detector sees a heap's state, so it must also see how the heap gets
// from the goroutine that made it to the others.
func hideSync() {}
func showSync() {}

func newHeap(name string, budget *memyard.Budget) *heap {
	return &heap{jemalloc.New(jemalloc.Options{Name: name, Budget: budget})}
}

// blockShards list the live blocks. jemalloc cannot tell a block from any other
// address, and Free has to.
var blockShards [256]blockShard

type blockShard struct {
	invariant.Mutex[invariant.CompatTable]
	byAddress map[uintptr]liveBlock
	_         [48]byte // a cache line each
}

type liveBlock struct {
	owner *heap
	size  int
}

func lockShard(address uintptr) *blockShard {
	shard := &blockShards[uint32(address>>4)*0x9e3779b1>>24]
	shard.Lock()
	return shard
}

func (h *heap) Alloc(n int) []byte {
	b, err := h.TryAlloc(n)
	must(err)
	return b
}

func (h *heap) TryAlloc(n int) ([]byte, error) {
	b, err := h.Allocator.TryAlloc(n)
	if len(b) == 0 {
		return b, err
	}
	shard := lockShard(xunsafe.Address(b))
	defer shard.Unlock()
	if shard.byAddress == nil {
		shard.byAddress = map[uintptr]liveBlock{}
	}
	shard.byAddress[xunsafe.Address(b)] = liveBlock{h, n}
	return b, nil
}

// freeBlock frees b if it starts a live block of any tag.
func freeBlock(b []byte) {
	address := xunsafe.Address(b)
	shard := lockShard(address)
	block, isLive := shard.byAddress[address]
	delete(shard.byAddress, address)
	shard.Unlock()
	if isLive {
		block.owner.Free(xunsafe.BytesAt(address, block.size))
	}
}
