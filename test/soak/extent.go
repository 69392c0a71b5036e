package main

import "github.com/memyard/memyard/extent"

// ranges lays an extent allocator over real memory, where an overlap shows.
type ranges struct {
	*shelf
	space extent.Allocator
}

const extentSpace = 32 * kib

func openExtent(s seat) job {
	const who = "extent"
	space := pick(s.dice, []extent.Allocator{
		extent.NewSegregated(extentSpace), extent.NewFirstFit(extentSpace), extent.NewBestFit(extentSpace), extent.NewBuddy(extentSpace, 16),
	})
	memory := make([]byte, extentSpace)
	s.yard = &yard{} // with no mail, since the allocator belongs to one goroutine
	return ranges{newShelf(s, func(j *shelf) {
		n := int64(j.smallSize())
		offset, ok := space.Alloc(n)
		if j.did(who, nil); !ok {
			return
		}
		b := memory[offset:][:n]
		j.put(who, b, j.overwrite(b), func([]byte) { must(space.Free(offset, n)) })
	}), space}
}

func (j ranges) close() {
	j.shelf.close()
	check(j.space.FreeSize() == extentSpace, "leak in %T: %d bytes are free of %d", j.space, j.space.FreeSize(), extentSpace)
}
