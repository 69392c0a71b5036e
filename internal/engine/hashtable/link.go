package hashtable

import (
	"slices"

	"github.com/memyard/memyard/internal/engine/pages"
)

// LinkHashBits is how many top bits of its hash a Link holds. With them, a table of
// up to about 100,000,000 links splits its buckets without reading any key.
const LinkHashBits = 24

const (
	linkRefMask = 1<<(64-LinkHashBits) - 1
	linkAlign   = 8
)

// A Link is the slot for an entry that is stored elsewhere in the pool.
type Link uint64

// NewLink returns the link to the entry at ref, which is a multiple of 8.
func NewLink(hash uint64, ref pages.Ref) Link {
	return Link(hash&^linkRefMask | uint64(ref/linkAlign))
}

// Ref returns where the entry is.
func (l Link) Ref() pages.Ref { return pages.Ref(l&linkRefMask) * linkAlign }

// MayBe reports whether the entry could have this hash.
func (l Link) MayBe(hash uint64) bool { return uint64(l)^hash <= linkRefMask }

// Is reports whether slot holds l. It is a predicate for Find and Remove.
func (l Link) Is(slot *Link) bool { return *slot == l }

// LinkHash returns the HashFunc for links, given how to hash an entry's key.
func LinkHash(hashAt func(pages.Ref) uint64) HashFunc[Link] {
	return func(l *Link, bits int) uint64 {
		if bits <= LinkHashBits {
			return uint64(*l)
		}
		return hashAt(l.Ref())
	}
}

// Relink updates the link to an entry with this hash that has moved.
func Relink(t *Table[Link], hash uint64, from, to pages.Ref) {
	*t.Find(hash, NewLink(hash, from).Is) = NewLink(hash, to)
}

// StepHashes takes a step of a round, and returns its distinct hashes in buffer's room. Unlike
// a Link, a hash still leads to its entry after the table has changed.
func StepHashes(t *Table[Link], r *Round, buffer []uint64) (hashes []uint64, more bool) {
	hashes = buffer[:0]
	more = t.Step(r, func(l *Link) { hashes = append(hashes, t.hashOf(l, 64)) })
	slices.Sort(hashes)
	return slices.Compact(hashes), more
}

// EachWithHash visits the entries that have this hash, of which there is seldom more than one.
func EachWithHash(t *Table[Link], hash uint64, visit func(pages.Ref)) {
	t.Find(hash, func(l *Link) bool {
		if l.MayBe(hash) && t.hashOf(l, 64) == hash {
			visit(l.Ref())
		}
		return false
	})
}
