package offcache

import (
	"bytes"
	"slices"

	"github.com/memyard/memyard/internal/engine/pages"
)

// chainedFlags gives every chained entry room for an expiry time, so that Renew never
// has to copy a large value.
const chainedFlags = chained | hasExpiry

// splitBody says how a chained body of n bytes is stored. The entry's own cell takes
// the bytes that would not fill a piece, so that little is wasted at any size.
func splitBody(n int) (inline, wholePages, pieces int) {
	rest := n % pageRoom
	inline, pieces = rest%pieceRoom, rest/pieceRoom
	if chainedFlags.bodyOffset()+inline > pages.MaxCellSize {
		inline, pieces = 0, pieces+1
	}
	return inline, n / pageRoom, pieces
}

// fillPages copies the part of w's body that belongs in its whole pages.
func (c *Cache) fillPages(w *write) {
	done, _, _ := splitBody(w.bodyLen())
	for page := w.pages.First(); page != 0; page = c.pool.Next(page) {
		done += w.copyBody(c.pageBytes(page), done)
	}
}

func (c *Cache) pageBytes(page pages.Ref) []byte {
	return c.pool.Bytes(page+pages.Ref(pages.LinkSize), pageRoom)
}

// writeChained writes the entry and its pieces, and gives it w's filled pages. If it
// cannot get all the cells, it keeps none.
func (s *shard) writeChained(w *write) (pages.Ref, error) {
	inline, wholePages, pieces := splitBody(w.bodyLen())
	size := chainedFlags.bodyOffset() + inline
	if s.cells.CanCompact() && (!s.cells.HasRoom(size) || !s.cells.HasRoom(pages.MaxCellSize)) {
		s.cells.Compact()
	}
	ref, err := s.cells.Alloc(size)
	if err != nil {
		return 0, err
	}
	e := s.at(ref)
	*e = entry{flags: chainedFlags}
	*e.chain() = chain{pages: w.pages, hash: w.hash, keyLen: int64(len(w.key)), valueLen: int64(len(w.value))}
	for last := ref; pieces > 0; pieces-- {
		next, err := s.cells.Alloc(pages.MaxCellSize)
		if err != nil {
			s.freePieces(e)
			s.cells.Free(ref)
			return 0, err
		}
		*s.at(next) = entry{flags: piece}
		s.linkPiece(last, next)
		last = next
	}
	e.setLengths(0, inline)
	done := w.copyBody(e.inlineBody(), 0) + wholePages*pageRoom
	for p := e.chain().firstPiece; p != 0; p = s.at(p).next() {
		done += w.copyBody(s.at(p).bytes(headerSize, pieceRoom), done)
	}
	w.pages = pages.List{}
	return ref, nil
}

// linkPiece puts a piece after another piece, or after its entry.
func (s *shard) linkPiece(before, after pages.Ref) {
	if e := s.at(before); e.flags&piece != 0 {
		e.setNext(after)
	} else {
		e.chain().firstPiece = after
	}
	if after != 0 {
		s.at(after).setPrevious(before)
	}
}

func (s *shard) freePieces(e *entry) {
	for ref := e.chain().firstPiece; ref != 0; {
		next := s.at(ref).next()
		s.cells.Free(ref)
		ref = next
	}
}

// A bodyReader gives out an entry's body in order. It does not know where the
// body ends.
type bodyReader struct {
	shard               *shard
	part                []byte
	nextPage, nextPiece pages.Ref
}

func (s *shard) readBody(e *entry) bodyReader {
	r := bodyReader{shard: s, part: e.inlineBody()}
	if e.flags&chained != 0 {
		r.nextPage, r.nextPiece = e.chain().pages.First(), e.chain().firstPiece
	}
	return r
}

// read returns the next 1 to most bytes.
func (r *bodyReader) read(most int) []byte {
	if c := r.shard.cache; len(r.part) == 0 && r.nextPage != 0 {
		r.part, r.nextPage = c.pageBytes(r.nextPage), c.pool.Next(r.nextPage)
	} else if len(r.part) == 0 {
		p := r.shard.at(r.nextPiece)
		r.part, r.nextPiece = p.bytes(headerSize, pieceRoom), p.next()
	}
	b := r.part[:min(most, len(r.part))]
	r.part = r.part[len(b):]
	return b
}

// appendBody appends the n bytes of e's body that follow the first skip.
func (s *shard) appendBody(dst []byte, e *entry, skip, n int) []byte {
	if e.flags&chained == 0 {
		return append(dst, e.bytes(e.flags.bodyOffset()+skip, n)...)
	}
	r := s.readBody(e)
	for skip > 0 {
		skip -= len(r.read(skip))
	}
	dst = slices.Grow(dst, n)
	for end := len(dst) + n; len(dst) < end; {
		dst = append(dst, r.read(end-len(dst))...)
	}
	return dst
}

func (s *shard) appendValue(dst []byte, e *entry) []byte {
	keyLen, valueLen := e.lengths()
	return s.appendBody(dst, e, keyLen, valueLen)
}

func (s *shard) hasKey(e *entry, key []byte) bool {
	if keyLen, _ := e.lengths(); keyLen != len(key) {
		return false
	}
	for r := s.readBody(e); len(key) > 0; {
		part := r.read(len(key))
		if !bytes.Equal(part, key[:len(part)]) {
			return false
		}
		key = key[len(part):]
	}
	return true
}
