package budget

import "slices"

// MayCauseEvictions reports whether a cache other than m holds entries under any of m's limits.
func (m *Member) MayCauseEvictions() bool {
	for l := m.Node(); l != nil; l = l.parent {
		if slices.ContainsFunc(l.cacheList(), func(cache *Member) bool { return cache != m && cache.Evictable() > 0 }) {
			return true
		}
	}
	return false
}
