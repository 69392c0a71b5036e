package hashtable

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
)

func newTable[S any](t testing.TB, hashOf HashFunc[S]) *Table[S] {
	pool := new(pages.Pool)
	pool.Init(account.Open(pool, account.Options[pages.Pool]{Kind: "test", Sampler: sampler.New(memyard.Debug{})}), pages.Options{PageSize: PageSize[S]()})
	t.Cleanup(func() {
		pool.Unmap(pool.Detach())
		pool.Account().Close()
	})
	table := new(Table[S])
	table.Init(pool, hashOf)
	return table
}

func insert[S any](t testing.TB, table *Table[S], hash uint64, slot S) {
	if err := table.Reserve(hash); err != nil {
		t.Fatal(err)
	}
	*table.Insert(hash) = slot
}

// A table gets this deep by itself with over 100,000,000 links. Here all hashes
// but a few share their first directory bits, and each split parts one from them.
func TestGrowsPastTheHashBitsOfALink(t *testing.T) {
	const shared = LinkHashBits - groupBits
	random, hashes := rand.New(rand.NewPCG(1, 2)), make([]uint64, 2500)
	for i := range hashes {
		hashes[i] = random.Uint64() &^ ((1<<shared - 1) << (64 - LinkHashBits))
		if i < shared {
			hashes[i] |= 1 << (63 - groupBits - i)
		}
	}
	linkOf := func(i int) Link { return NewLink(hashes[i], pages.Ref(i*linkAlign)) }

	table := newTable(t, LinkHash(func(ref pages.Ref) uint64 { return hashes[ref/linkAlign] }))
	for i, hash := range hashes {
		insert(t, table, hash, linkOf(i))
	}
	if table.depth < shared+2 || len(table.stash) > 0 {
		t.Fatalf("the depth is %d, with %d groups stashed", table.depth, len(table.stash))
	}
	for i, hash := range slices.Backward(hashes) {
		if table.Remove(hash, linkOf(i).Is) == nil {
			t.Fatalf("link %d is lost", i)
		}
		table.Merge(hash)
	}
	if table.Shrink(); table.Len() != 0 {
		t.Errorf("%d links are left", table.Len())
	}
	if table.pool.Trim(); table.pool.Stats().Committed != 0 {
		t.Errorf("an empty table leaves %+v", table.pool.Stats())
	}
}

func TestRegularKeysSpreadOverEveryByteOfTheHash(t *testing.T) {
	const keyBits, keys = 14, 1 << 14
	h, key := NewHasher(), make([]byte, 16)
	inKey := func(length, at int) func(uint64) uint64 {
		return func(x uint64) uint64 {
			clear(key)
			binary.LittleEndian.PutUint64(key[at:], x)
			return h.Bytes(key[:length])
		}
	}
	for name, hash := range map[string]func(uint64) uint64{
		"word": h.Word, "8 bytes": inKey(8, 0), "12 bytes": inKey(12, 2), "first of 16": inKey(16, 0), "last of 16": inKey(16, 8),
		"2 bytes": inKey(2, 0), "3 bytes": inKey(3, 0), "4 bytes": inKey(4, 0), "7 bytes": inKey(7, 0),
	} {
		width := cmp.Or(map[string]int{"2 bytes": 16, "3 bytes": 24, "4 bytes": 32, "7 bytes": 56}[name], 64)
		for shift := 0; shift+keyBits <= width; shift += 5 {
			var counts [8][256]int
			for i := range uint64(keys) {
				for b, sum := 0, hash(i<<shift); b < 8; b, sum = b+1, sum>>8 {
					counts[b][uint8(sum)]++
				}
			}
			for b := range counts {
				for value, n := range counts[b] {
					if n > 3*keys/256 {
						t.Fatalf("%s, shifted by %d: byte %d is %d in %d hashes of %d", name, shift, b, value, n, keys)
					}
				}
			}
		}
	}
}
