package measure

import "sync"

// PoolPair is the name of the side that PoolPairSide returns.
const PoolPair = "sync.Pool get and put"

// PoolPairSide returns the yardstick of many cases: a get, a written byte and
// a put on one bare pool of *[64]byte.
func PoolPairSide(ops int) Side {
	pool := sync.Pool{New: func() any { return new([64]byte) }}
	return PerOp(PoolPair, ops, func(ops int) {
		for i := range ops {
			b, _ := pool.Get().(*[64]byte)
			b[0] = byte(i)
			pool.Put(b)
		}
	})
}
