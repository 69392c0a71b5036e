package ranges

import (
	"math/rand/v2"
	"testing"
)

func TestDirectoryFindsExactlyItsSlabs(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var slabs [][]byte
	for rest := make([]byte, 24<<20); len(rest) > 3<<20; {
		n := 2 + rng.IntN(3<<rng.IntN(21))
		slabs, rest = append(slabs, rest[:n]), rest[n:]
	}
	var d Directory[int]
	present := make([]bool, len(slabs))
	for range 1500 {
		i := rng.IntN(len(slabs))
		if present[i] = !present[i]; present[i] {
			d.Add(BoundsOf(slabs[i]), i)
		} else {
			d.Remove(BoundsOf(slabs[i]))
		}
		for id, s := range slabs {
			for _, b := range [][]byte{s, s[:1], s[len(s)/2:], s[len(s)-1:]} {
				if got, _, ok := d.Find(b); ok != present[id] || ok && got != id {
					t.Fatalf("part of slab %d, present %v: got %d, %v", id, present[id], got, ok)
				}
			}
			if _, _, ok := d.Find(s[:len(s)+1]); ok {
				t.Fatalf("found a slice that leaves slab %d", id)
			}
		}
	}
}
