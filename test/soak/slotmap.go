package main

import "github.com/memyard/memyard/slotmap"

type object [200]byte

type slot struct {
	handle slotmap.Handle[object]
	want   []byte
}

type slots struct {
	seat
	m     *slotmap.Map[object]
	held  []slot
	stale slotmap.Handle[object]
	most  int
}

const slotmapName = "slotmap"

func openSlotmap(s seat) job {
	m := slotmap.NewMap[object](slotmap.Options{Budget: s.budget(s.dice), Backing: s.backing(s.dice)})
	return &slots{seat: s, m: m, most: 2000}
}

func (j *slots) step() {
	check(j.m.Get(j.stale) == nil, "corruption in %s: a stale handle finds an object", slotmapName)
	switch {
	case j.oneIn(200):
		j.m.Trim()
		j.most = 1 + j.IntN(2000)
	case j.oneIn(2000):
		j.checkAll()
		j.m.Reset()
		j.held = nil
	case j.IntN(j.most) < len(j.held):
		s := takeAny(j.dice, &j.held)
		checkSame(slotmapName, j.m.Get(s.handle)[:], s.want)
		check(j.m.Free(s.handle), "%s refuses to free a live object", slotmapName)
		j.did(slotmapName, nil)
		j.stale = s.handle
	default:
		if h, o, err := j.m.TryNew(); j.did(slotmapName, err) {
			j.held = append(j.held, slot{h, j.fill(slotmapName, o[:], len(o))})
		}
	}
}

func (j *slots) checkAll() {
	check(j.m.Len() == len(j.held), "corruption in %s: %d objects of %d", slotmapName, j.m.Len(), len(j.held))
	for _, s := range j.held {
		checkSame(slotmapName, j.m.Get(s.handle)[:], s.want)
	}
}

func (j *slots) close() {
	j.checkAll()
	must(j.m.Close())
}
