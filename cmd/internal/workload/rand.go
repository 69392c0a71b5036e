package workload

import "math/bits"

// Rand is a seeded generator (SplitMix64) that is cheap enough not to hide the
// allocator in a benchmark. Every variant draws the same sequence from it.
type Rand uint64

// Uint64 returns the next value.
func (r *Rand) Uint64() uint64 {
	*r += 0x9e3779b97f4a7c15
	x := uint64(*r)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Below returns a value from 0 to n-1.
func (r *Rand) Below(n int) int {
	high, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(high)
}

// Between returns a value from least to most, both included.
func (r *Rand) Between(least, most int) int { return least + r.Below(most-least+1) }
