package memlimit

import (
	"math"
	"testing"
	"time"
)

func TestTheLimitKeepsWhatFitsNearTheTotal(t *testing.T) {
	for _, total := range []int64{1000, math.MaxInt64} {
		for live := int64(0); live < 1000; live += 10 {
			for offHeap := int64(0); offHeap < 1200; offHeap += 10 {
				u := usage{total: total, floor: 50, offHeap: offHeap, goLive: live, goOverhead: 10}
				limit, fits := u.goLimit(), live+10+offHeap <= total
				if limit < min(live+10+live/16, total) || limit < u.room() || fits && limit-total+offHeap > total/16 {
					t.Fatalf("%+v gives %d", u, limit)
				}
			}
		}
	}
}

func TestUselessCollectionsAreRare(t *testing.T) {
	var p pacer
	collections := 0
	for now, tick := time.Now(), 0; tick < 6000; now, tick = now.Add(interval), tick+1 {
		// For ten minutes, off-heap memory swings every second and all of Go's is live.
		u := usage{total: 512 << 20, floor: 64 << 20, offHeap: int64(tick%10) * 80 << 20, goHeld: 400 << 20}
		if p.isDue(u, now) {
			p.collected(u, u, now, now)
			collections++
		}
	}
	if collections < 10 || collections > 100 {
		t.Errorf("%d collections", collections)
	}
}
