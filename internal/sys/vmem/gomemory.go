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
// align, a power of two. Unlike make, it returns an error for an absurd size.
func MakeBytes(n, align int) ([]byte, error) {
	if n > math.MaxInt-2*align {
		return nil, &refusal{"making", n, ErrTooLarge}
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

// LeastCheckedGoSize is the smallest size for which [CheckGoSize] asks the OS.
const LeastCheckedGoSize = 32 << 20

// CheckGoSize returns an error if the OS would refuse the Go runtime an object
// of n bytes, which would end the process. Only large sizes are checked.
func CheckGoSize(n int) error {
	const mostWithoutAnOS = 1<<(min(bits.UintSize, 40)-1) - 1
	// The runtime takes address space by whole arenas, and needs some more to manage them.
	const heapArena, spare = 64 << 20, 32 << 20
	if n < LeastCheckedGoSize {
		return nil
	}
	err := checkSize(n, PageSize())
	if err == nil && osHasMappings {
		err = probe(xunsafe.AlignUp(min(n, math.MaxInt-2*heapArena), heapArena) + spare)
	} else if err == nil && n > mostWithoutAnOS {
		err = ErrTooLarge
	}
	if err != nil {
		return &refusal{"making", n, err}
	}
	return nil
}

// probe maps and commits n bytes, to see whether the OS allows it.
func probe(n int) error {
	b, err := osReserve(n, PageSize())
	if err != nil {
		return err
	}
	defer osRelease(b)
	return osCommit(b)
}

// standIns keeps alive the Go memory that stands in for mappings, since allocators
// hold only its address. It is a sync.Map because the race detector would report a
// built-in map whose lock is hidden by xunsafe.HideSync.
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
//go:norace // on purpose: the detector does not see the OS either
func clearUnseen(b []byte) { clear(b) }
