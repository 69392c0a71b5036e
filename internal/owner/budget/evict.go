package budget

import (
	"cmp"
	"slices"
	"time"
)

const (
	// floorShare is the part of a limit, one in so many, that its busy caches keep.
	floorShare = 32

	// A cache that has evicted for another is busy for this long after each time it asks for more.
	busyFor = time.Second

	// Caches evict a little more than was asked, so that the next few charges succeed
	// at once: one part in extraShare of the limit, up to mostExtra.
	extraShare = 256
	mostExtra  = 256 << 10
)

var epoch = time.Now()

// now is a monotonic clock that is always past busyFor, so that 0 means long ago.
//
//go:norace
func now() int64 {
	elapsed := time.Since(epoch)
	if elapsed < 0 { // the clock of a testing/synctest bubble starts in the year 2000
		return time.Now().UnixNano()
	}
	return int64(elapsed + busyFor)
}

// A request is one member's need for bytes, with the rules for what it may take.
type request struct {
	asker *Member
	paid  *Node // it and its ancestors are not charged
	need  int64

	hasCollected bool // it has had its round of collections

	// wasBusy fixes each cache's state when it is first looked at. Evicting makes a
	// cache ask for more, and a floor that rose then would fail the request halfway.
	wasBusy map[*Member]bool
}

// A victim is a cache, with the most that one request may take from it.
type victim struct {
	*Member
	spare int64
}

// victims returns the caches under l that r may take from, the largest first, and
// the sum of what they can spare.
func (r *request) victims(l *Node) (list []victim, spare int64) {
	caches := l.cacheList()
	for _, m := range caches {
		if m == r.asker {
			continue
		}
		var keeps int64
		if r.asker.isCache() {
			// The margin keeps two caches from passing the extra back and forth.
			keeps = r.asker.Evictable() + r.need + 2*r.extra(l)
		} else if r.isBusy(m) {
			keeps = l.floor()
		}
		if n := m.Evictable() - keeps; n > 0 {
			list, spare = append(list, victim{m, n}), spare+n
		}
	}
	slices.SortFunc(list, func(x, y victim) int { return cmp.Compare(y.spare, x.spare) })
	return list, spare
}

// floor returns what each busy cache under l keeps.
func (l *Node) floor() int64 { return l.limit / floorShare / int64(max(len(l.cacheList()), 1)) }

func (r *request) extra(l *Node) int64 {
	extra := min(l.limit/extraShare, mostExtra)
	if r.asker.isCache() {
		return min(extra, r.asker.Evictable()/16) // so that a small cache needs no margin
	}
	return extra
}

func (r *request) isBusy(m *Member) bool {
	busy, known := r.wasBusy[m]
	if !known {
		if r.wasBusy == nil {
			r.wasBusy = map[*Member]bool{}
		}
		asked := m.askedAt.Load()
		busy = asked != 0 && now()-asked < int64(busyFor)
		r.wasBusy[m] = busy
	}
	return busy
}

// canManageWithout reports whether the asker is a cache that holds enough to make
// room by its own evictions. Nobody is flushed or waited for on its behalf.
func (r *request) canManageWithout(l *Node) bool {
	return r.asker.isCache() && r.asker.Evictable() > max(l.floor(), r.need)
}

// evict has the caches under l free n bytes. It takes from the largest until that is
// level with the next, and so on. busy reports that a cache could give more later.
func (r *request) evict(l *Node, n int64) (freed int64, busy bool) {
	list, _ := r.victims(l)
	n += r.extra(l)
	for i, v := range list {
		if freed >= n {
			break
		}
		v.hasEvictedForOthers.Store(true)
		got, isBusy := v.Evict(v.spare - level(list[i:], n-freed))
		freed, busy = freed+got, busy || isBusy
	}
	return freed, busy
}

// level returns the spare bytes that the largest of list has left once n are taken.
func level(list []victim, n int64) int64 {
	var sum, level int64
	for i, v := range list {
		sum += v.spare
		if level = (sum - n) / int64(i+1); i+1 == len(list) || level >= list[i+1].spare {
			break
		}
	}
	return max(level, 0)
}

// MayCauseEvictions reports whether a cache other than m holds entries under any of m's limits.
func (m *Member) MayCauseEvictions() bool {
	for l := m.Node(); l != nil; l = l.parent {
		if slices.ContainsFunc(l.cacheList(), func(cache *Member) bool { return cache != m && cache.Evictable() > 0 }) {
			return true
		}
	}
	return false
}
