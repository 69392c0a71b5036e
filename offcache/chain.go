package offcache

import (
	"bytes"
	"slices"

	"github.com/memyard/memyard/internal/engine/pages"
)

// A draft holds the ends of the chain being written, which no entry owns yet but
// whose pieces may move.
type draft struct{ first, last pages.Ref }

// writeChained writes the pieces and then the entry. The entry takes the bytes
// that would not fill a piece, so that little is wasted at any size.
func (s *shard) writeChained(w *write, header entry) (ref pages.Ref, err error) {
	offset, inline := header.flags.bodyOffset(), w.bodyLen()%pieceRoom
	if offset+inline > pages.MaxCellSize {
		inline = 0
	}
	for done := inline; done < w.bodyLen() && err == nil; {
		if ref, err = s.alloc(w, pages.MaxCellSize); err == nil {
			done += w.copyBody(s.addPiece(ref).bytes(headerSize, pieceRoom), done)
		}
	}
	if err == nil {
		ref, err = s.alloc(w, offset+inline)
	}
	first := s.draft.first
	s.draft = draft{}
	if err != nil {
		s.freePieces(first)
		return 0, err
	}
	e := s.at(ref)
	*e = header
	*e.chain() = chain{first, w.hash, int64(len(w.key)), int64(len(w.value)), int64(inline)}
	w.copyBody(e.inlineBody(), 0)
	s.at(first).setPrevious(ref)
	return ref, nil
}

func (s *shard) addPiece(ref pages.Ref) *entry {
	p := s.at(ref)
	*p = entry{flags: piece}
	p.setPrevious(s.draft.last)
	if s.draft.last == 0 {
		s.draft.first = ref
	} else {
		s.at(s.draft.last).setNext(ref)
	}
	s.draft.last = ref
	return p
}

func (s *shard) freePieces(ref pages.Ref) {
	for ref != 0 {
		next := s.at(ref).next()
		s.cells.Free(ref)
		ref = next
	}
}

func (s *shard) pieceMoved(p *entry, from, to pages.Ref) {
	if p.previous() == 0 {
		s.draft.first = to
	} else if before := s.at(p.previous()); before.flags&piece != 0 {
		before.setNext(to)
	} else {
		before.chain().first = to
	}
	if p.next() != 0 {
		s.at(p.next()).setPrevious(to)
	} else if s.draft.last == from {
		s.draft.last = to
	}
}

// A bodyReader gives out an entry's body in order. It does not know where the
// body ends.
type bodyReader struct {
	shard *shard
	part  []byte
	next  pages.Ref
}

func (s *shard) readBody(e *entry) bodyReader {
	r := bodyReader{shard: s, part: e.inlineBody()}
	if e.flags&chained != 0 {
		r.next = e.chain().first
	}
	return r
}

// read returns the next 1 to most bytes.
func (r *bodyReader) read(most int) []byte {
	if len(r.part) == 0 {
		p := r.shard.at(r.next)
		r.part, r.next = p.bytes(headerSize, pieceRoom), p.next()
	}
	b := r.part[:min(most, len(r.part))]
	r.part = r.part[len(b):]
	return b
}

// appendBody appends the n bytes of e's body that follow the first skip.
func (s *shard) appendBody(dst []byte, e *entry, skip, n int) []byte {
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
