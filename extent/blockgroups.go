package extent

// blockGroups are the allocated blocks of a Buddy. A group is adjacent blocks of one
// size, and is recorded as one pair.
type blockGroups struct {
	list

	// The newest block stays out of the list until the next comes, so one that is
	// freed at once costs no search. Its size is 0 if there is none.
	newest, newestSize int64
}

// groupOf packs a group's three numbers into a pair. 2*end is an even multiple of
// the block size, so the lowest set bit of 2*end-block is that size.
func groupOf(start, end, block int64) pair { return pair{start, end<<1 - block} }

// unpack undoes groupOf. For none, it gives no block size and an end of -1.
func unpack(group pair) (start, end, block int64) {
	if group.key < 0 {
		return -1, -1, 0
	}
	block = group.value & -group.value
	return group.key, int64(uint64(group.value+block) >> 1), block
}

// find returns the group that holds offset and the size of its blocks, or a size
// of 0. For the newest block it returns the zero cursor.
func (g *blockGroups) find(offset int64) (group cursor, block int64) {
	if offset >= g.newest && offset-g.newest < g.newestSize {
		return cursor{}, g.newestSize
	}
	group = g.seekKey(offset)
	if _, end, block := unpack(g.at(group)); offset < end {
		return group, block
	}
	return group, 0
}

func (g *blockGroups) add(offset, block int64) {
	if g.newestSize > 0 {
		g.file(g.newest, g.newestSize)
	}
	g.newest, g.newestSize = offset, block
}

func (g *blockGroups) file(offset, block int64) {
	before := g.seekKey(offset)
	after := g.next(before)
	prevStart, prevEnd, prevBlock := unpack(g.at(before))
	nextStart, nextEnd, nextBlock := unpack(g.at(after))
	joinsPrev := prevEnd == offset && prevBlock == block
	joinsNext := nextStart == offset+block && nextBlock == block
	switch {
	case joinsPrev && joinsNext:
		g.set(before, groupOf(prevStart, nextEnd, block))
		g.delete(after)
	case joinsPrev:
		g.set(before, groupOf(prevStart, offset+block, block))
	case joinsNext:
		g.set(after, groupOf(offset, nextEnd, block))
	default:
		g.insertAfter(before, groupOf(offset, offset+block, block))
	}
}

func (g *blockGroups) remove(group cursor, offset, block int64) {
	switch start, end, _ := unpack(g.at(group)); {
	case group.page == 0:
		g.newestSize = 0
	case start < offset:
		g.set(group, groupOf(start, offset, block))
		if offset+block < end {
			g.insertAfter(group, groupOf(offset+block, end, block))
		}
	case offset+block < end:
		g.set(group, groupOf(offset+block, end, block))
	default:
		g.delete(group)
	}
}
