package hugepage

import (
	"slices"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/sys/vmem"
)

func TestIsDenseIsNotMisledByAnySizeOfBlock(t *testing.T) {
	size, page := 1024*vmem.PageSize(), vmem.PageSize()
	for block := 3 * page; block <= size; block += page {
		if IsDense(size, func(offset int) bool { return offset%block == 0 }) {
			t.Errorf("the first page of each %d bytes counts as dense", block)
		}
	}
	for block := 16 * page; block <= size; block *= 2 {
		if !IsDense(size, func(offset int) bool { return offset%block < block-block/16 }) {
			t.Errorf("nearly all of each %d bytes counts as sparse", block)
		}
	}
}

func TestPacerPausesWhileHugePagesAreTheSlowerKind(t *testing.T) {
	const small = time.Millisecond
	var p Pacer
	p.smallFetch.Store(int64(small))
	var pauses []int
	for _, took := range append(slices.Repeat([]time.Duration{2 * small}, 8), small/2, 2*small) {
		p.noteHuge(took)
		pause := 0
		for p.isPaused() {
			pause++
		}
		pauses = append(pauses, pause)
	}
	if want := []int{1, 2, 4, 8, 16, 32, 64, 64, 0, 1}; !slices.Equal(pauses, want) {
		t.Errorf("pauses of %v, want %v", pauses, want)
	}
}
