package cache

import (
	"bytes"
	"hash/maphash"
	"sync"
)

const (
	goShards = 32

	// goOverhead is about what a node and its place in the map take.
	goOverhead = 100
)

// A goCache is a sharded LRU cache that counts the bytes it keeps alive.
type goCache struct {
	seed   maphash.Seed
	shards [goShards]goShard
}

type goShard struct {
	mu    sync.Mutex
	nodes map[string]*node
	ring  node // its older neighbour is the newest entry, and its newer one the oldest
	room  int
}

type node struct {
	older, newer *node
	key          string
	value        []byte
}

func newGoCache(maxBytes int) *goCache {
	c := &goCache{seed: maphash.MakeSeed()}
	for i := range c.shards {
		s := &c.shards[i]
		s.nodes, s.room = map[string]*node{}, maxBytes/goShards
		s.ring.older, s.ring.newer = &s.ring, &s.ring
	}
	return c
}

func (c *goCache) shardOf(key []byte) *goShard { return &c.shards[maphash.Bytes(c.seed, key)%goShards] }

func (c *goCache) Get(dst, key []byte) ([]byte, bool) {
	s := c.shardOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[string(key)]
	if n == nil {
		return dst, false
	}
	n.unlink()
	s.link(n)
	return append(dst, n.value...), true
}

func (c *goCache) Set(key, value []byte) error {
	s, n := c.shardOf(key), &node{key: string(key), value: bytes.Clone(value)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.nodes[n.key]; old != nil {
		s.remove(old)
	}
	s.nodes[n.key] = n
	s.link(n)
	for s.room -= n.cost(); s.room < 0; {
		s.remove(s.ring.newer)
	}
	return nil
}

func (s *goShard) link(n *node) {
	n.older, n.newer = s.ring.older, &s.ring
	n.older.newer, s.ring.older = n, n
}

func (s *goShard) remove(n *node) {
	n.unlink()
	delete(s.nodes, n.key)
	s.room += n.cost()
}

func (n *node) unlink()   { n.older.newer, n.newer.older = n.newer, n.older }
func (n *node) cost() int { return len(n.key) + cap(n.value) + goOverhead }
