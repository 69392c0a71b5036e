// Package bytecursor reads a list of byte slices, the segments of a bytechain.Chain
// or of compat/gomem's Memory, as one sequence. Empty segments are legal
// everywhere, and no result depends on where the list is split.
//
// Nothing here changes a list, so any number of goroutines may read one, each
// with its own Position.
package bytecursor

// A Position is a place in a list of segments. The zero value is the start.
//
// Moving forward stops at the end of a segment, not at the start of the next.
// So a Position that ran out of bytes finds those that are added later, whether
// as new segments or by lengthening the last.
type Position struct {
	Index  int // of the segment; len(list) is also the end
	Offset int // within that segment, up to and including its length
}

// Current steps over spent and empty segments and returns the unread part of the
// one it reaches, without consuming it. At the end it returns nil.
func (p *Position) Current(list [][]byte) []byte {
	for i, offset := p.Index, p.Offset; i < len(list); i, offset = i+1, 0 {
		p.Index, p.Offset = i, offset
		if segment := list[i]; offset < len(segment) {
			return segment[offset:]
		}
	}
	return nil
}

// Next consumes and returns what Current would, but at most limit > 0 bytes of
// it, with cap == len. At the end it returns nil.
func (p *Position) Next(list [][]byte, limit int) []byte {
	piece := p.Current(list)
	n := min(len(piece), limit)
	p.Offset += n
	return piece[:n:n]
}

// Skip moves forward by n bytes, or to the end, and returns how far it moved.
func (p *Position) Skip(list [][]byte, n int) (moved int) {
	for moved < n {
		piece := p.Next(list, n-moved)
		if piece == nil {
			break
		}
		moved += len(piece)
	}
	return moved
}

// Back moves back by n >= 0 bytes. If fewer lie before p, it reports false and
// does not move.
func (p *Position) Back(list [][]byte, n int) bool {
	index, offset := p.Index, p.Offset
	for n > offset {
		if index == 0 {
			return false
		}
		n -= offset
		index--
		offset = len(list[index])
	}
	p.Index, p.Offset = index, offset-n
	return true
}

// Read consumes bytes into dst until that is full or the list ends, and returns
// their number.
func (p *Position) Read(list [][]byte, dst []byte) (n int) {
	for n < len(dst) {
		piece := p.Next(list, len(dst)-n)
		if piece == nil {
			break
		}
		n += copy(dst[n:], piece)
	}
	return n
}
