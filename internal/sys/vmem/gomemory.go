package vmem

import (
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// IsMapped reports whether Reserve gives real mappings, not Go memory.
const IsMapped = osHasMappings && !xunsafe.RaceEnabled

// MakeBytes returns n >= 0 bytes of Go memory that start on a multiple of
// align, a power of two. Unlike make, it survives an absurd size.
func MakeBytes(n, align int) ([]byte, error) {
	if n > math.MaxInt-2*align {
		return nil, &refusal{"making", n, errTooLarge}
	}
	if err := CheckGoSize(n + align); err != nil {
		return nil, err
	}
	// The runtime aligns these sizes to 8 bytes, so that case needs no slack.
	b := make([]byte, xunsafe.AlignUp(n, 8))
	if xunsafe.Padding(b, align) != 0 {
		b = make([]byte, n+align)
	}
	return b[xunsafe.Padding(b, align):][:n:n], nil
}

// CheckGoSize returns an error if the OS would refuse the Go runtime an object
// of n bytes, which would end the process. Only large sizes are looked into.
func CheckGoSize(n int) error {
	const (
		worthAsking     = 256 << 20
		mostWithoutAnOS = 1<<(min(bits.UintSize, 40)-1) - 1
	)
	if n < worthAsking {
		return nil
	}
	err := errTooLarge
	if osHasMappings && n <= math.MaxInt-2*PageSize() {
		err = probe(xunsafe.AlignUp(n, PageSize()))
	} else if !osHasMappings && n <= mostWithoutAnOS {
		err = nil
	}
	if err != nil {
		return &refusal{"making", n, err}
	}
	return nil
}

func probe(n int) error {
	b, err := osReserve(n, PageSize())
	if err != nil {
		return err
	}
	defer osRelease(b)
	return osCommit(b)
}

// standIns holds the Go memory that stands in for mappings. Allocators refer to
// it by address alone. A sync.Map is the one map that the race detector leaves
// alone while an allocator hides its locking.
var standIns sync.Map

func reserveGoMemory(size, align int) ([]byte, error) {
	b, err := MakeBytes(size, align)
	if err == nil {
		standIns.Store(unsafe.SliceData(b), struct{}{})
	}
	return b, err
}

func releaseGoMemory(mapping []byte) { standIns.Delete(unsafe.SliceData(mapping)) }

// clearUnseen clears b as the OS would, out of the race detector's sight.
//
//go:norace
func clearUnseen(b []byte) { clear(b) }
