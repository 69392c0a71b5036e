//go:build cpeers && cgo

package mallocbench

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -ljemalloc -lmimalloc
#cgo noescape dallocx
#cgo nocallback dallocx
#cgo nocallback mallocx
#include <stdint.h>
#include <jemalloc/jemalloc.h>
#include <mimalloc.h>

// The same generator as workload.Rand, so C sees the sizes and slots that Go does.
static inline uint64_t below(uint64_t *state, uint64_t n) {
	uint64_t x = *state += 0x9e3779b97f4a7c15;
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (unsigned __int128)(x ^ x >> 31) * n >> 64;
}

static void mimalloc_churn(char **slots, uint64_t count, uint64_t least, uint64_t most, uint64_t *random, long ops) {
	uint64_t state = *random;
	for (long i = 0; i < ops; i++) {
		char **slot = &slots[below(&state, count)];
		mi_free(*slot);
		*slot = mi_malloc(least + below(&state, most - least + 1));
		**slot = i;
	}
	*random = state;
}
*/
import "C"

import (
	"unsafe"

	"github.com/memyard/memyard/cmd/bench/measure"
)

const hasCPeers = true

func jemallocCalloc(n int) []byte {
	return unsafe.Slice((*byte)(C.mallocx(C.size_t(n), C.MALLOCX_ZERO)), n)
}

func jemallocFree(b []byte) { C.dallocx(unsafe.Pointer(&b[0]), 0) }

// mimallocChurn returns the nanoseconds of one step of churn, run wholly in C.
func mimallocChurn() float64 {
	slots, random := make([]*C.char, churnBlocks), C.uint64_t(1)
	run := func(ops int) { C.mimalloc_churn(&slots[0], churnBlocks, churnLeast, churnMost, &random, C.long(ops)) }
	run(churnWarmUp) // which also fills the slots
	nanos := measure.NanosPerOp(churnOps, run)
	for _, block := range slots {
		C.mi_free(unsafe.Pointer(block))
	}
	return nanos
}
