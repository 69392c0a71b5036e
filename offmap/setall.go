package offmap

import "github.com/memyard/memyard/internal/engine/hashtable"

// setAll stores every entry that each passes to its argument, or else none. They take at most
// need bytes.
//
// It first puts them in staged stores, one for each shard, which take their pages from the
// map's pool and which no other call sees. Then it locks the shards and merges those in.
func (set *shardSet) setAll(need int64, each func(set func(key, value []byte) error) error) error {
	set.resetting.Lock()
	defer set.resetting.Unlock()
	if set.isClosed() {
		return errClosed
	}
	// An eviction cannot be undone, so where caches would evict, the most that the entries
	// could take must fit. Elsewhere, trying costs only time.
	if a := set.memory.pool.Account(); a.MayCauseEvictions() {
		if err := a.Admit(need); err != nil {
			return err
		}
	}
	merges := make([]merge, len(set.shards))
	for i := range merges {
		merges[i].init(&set.shards[i])
	}
	err := each(func(key, value []byte) error {
		hash := set.hasher.Bytes(key)
		return merges[set.shardIndex(hash)].stage(hash, key, value)
	})
	if err == nil {
		err = set.mergeAll(merges)
	}
	if err != nil {
		for i := range merges {
			merges[i].discard()
		}
		set.trim()
	}
	return err
}

func (set *shardSet) mergeAll(merges []merge) error {
	set.lockAll()
	defer set.unlockAll()
	for i := range merges {
		if err := merges[i].prepare(); err != nil {
			for j := range i + 1 {
				merges[j].undoPrepare()
			}
			return err
		}
	}
	for i := range merges {
		merges[i].commit()
	}
	return nil
}

// A merge adds staged entries to one shard. No cell is copied. The links of the smaller index
// go into the larger, so a merge into an empty map takes no time and no memory.
type merge struct {
	shard           *shard
	staged          store
	larger, smaller *store // the shard's store and staged, in either order
}

func (m *merge) init(s *shard) {
	m.shard = s
	m.staged.init(s.store.memory, s.store.hasher)
	// The shard may keep this table, which must not keep m alive.
	m.staged.table.Init(&s.store.memory.pool, hashtable.LinkHash(s.store.hashAt))
}

// stage leaves out an entry that the shard has already, which thus needs no memory.
func (m *merge) stage(hash uint64, key, value []byte) error {
	link, old := m.staged.find(hash, key)
	if link == nil && m.shard.has(hash, key, value) {
		return nil
	}
	return m.staged.put(hash, link, old, key, value)
}

func (m *merge) discard() {
	m.staged.table.Walk(func(l *hashtable.Link) bool {
		m.staged.free(*l)
		return true
	})
	m.staged.table.Free()
}

// eachLink visits the links of the smaller index, each with the larger's slot for its key or nil.
func (m *merge) eachLink(visit func(hash uint64, l hashtable.Link, slot *hashtable.Link) bool) {
	m.smaller.table.Walk(func(l *hashtable.Link) bool {
		key, _ := m.smaller.entry(*l)
		hash := m.smaller.hasher.Bytes(key)
		slot, _ := m.larger.find(hash, key)
		return visit(hash, *l, slot)
	})
}

// prepare gives the larger index the keys that it lacks. That is all that can fail.
func (m *merge) prepare() (err error) {
	m.larger, m.smaller = &m.shard.store, &m.staged
	if m.larger.table.Len() < m.smaller.table.Len() {
		m.larger, m.smaller = m.smaller, m.larger
	}
	m.eachLink(func(hash uint64, l hashtable.Link, slot *hashtable.Link) bool {
		if slot == nil {
			if err = m.larger.table.Reserve(hash); err == nil {
				*m.larger.table.Insert(hash) = l
			}
		}
		return err == nil
	})
	return err
}

func (m *merge) undoPrepare() {
	m.eachLink(func(hash uint64, l hashtable.Link, _ *hashtable.Link) bool {
		m.larger.table.Remove(hash, l.Is)
		return true
	})
}

// commit frees the old entry of each key that both stores have, and leaves the shard the rest.
func (m *merge) commit() {
	s, live := m.shard, &m.shard.store
	s.keys.Revoke(m.isStaged)
	s.version++
	live.cells.Adopt(&m.staged.cells)
	live.counts.add(m.staged.counts)
	m.eachLink(func(_ uint64, l hashtable.Link, slot *hashtable.Link) bool {
		if *slot != l {
			if m.larger == live {
				*slot, l = l, *slot
			}
			live.free(l)
		}
		return true
	})
	if m.larger != live {
		live.table, m.staged.table, live.usualLen = m.staged.table, live.table, m.staged.usualLen
	}
	m.staged.table.Free()
	live.compact()
}

// isStaged tells, between prepare and commit, whether the merge sets key.
func (m *merge) isStaged(key []byte) bool {
	hash := m.staged.hasher.Bytes(key)
	staged, _ := m.staged.find(hash, key)
	own, _ := m.shard.store.find(hash, key)
	isBorrowed := m.larger == &m.staged && staged != nil && own != nil && *staged == *own
	return staged != nil && !isBorrowed
}
