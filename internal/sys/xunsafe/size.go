package xunsafe

import (
	"math"
	"math/bits"
	"unsafe"
)

// AlignUp rounds n up to a multiple of align, a power of two. The caller rules
// out overflow.
func AlignUp(n, align int) int { return (n + align - 1) &^ (align - 1) }

// AlignDown rounds n down to a multiple of align, a power of two.
func AlignDown(n, align int) int { return n &^ (align - 1) }

// IsPowerOfTwo reports whether n is 1, 2, 4 and so on.
func IsPowerOfTwo(n int) bool { return n > 0 && n&(n-1) == 0 }

// ArraySize returns the bytes that count elements of T take, or false if count
// is negative or the size does not fit an int.
func ArraySize[T any](count int) (size int, ok bool) {
	var zero T
	high, low := bits.Mul(uint(count), uint(unsafe.Sizeof(zero)))
	return int(low), count >= 0 && high == 0 && low <= math.MaxInt
}
