package advise

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// An amount is what some samples add up to. Heap profiles give no cpu, and CPU profiles nothing else.
type amount struct {
	objects, bytes float64
	cpu            time.Duration
}

func (a amount) plus(b amount) amount {
	return amount{a.objects + b.objects, a.bytes + b.bytes, a.cpu + b.cpu}
}

func (a amount) minus(b amount) amount {
	return amount{a.objects - b.objects, a.bytes - b.bytes, a.cpu - b.cpu}
}

func (a amount) averageBytes() float64 { return ratio(a.bytes, a.objects) }

// partOf returns a's share of total, by whichever measure makes it largest. Objects cost
// time to allocate and to mark, while bytes bring on collections and fill RAM.
func (a amount) partOf(total amount) float64 {
	return max(ratio(a.objects, total.objects), ratio(a.bytes, total.bytes), ratio(float64(a.cpu), float64(total.cpu)))
}

// A site is one function, with all that was allocated in it or in the libraries that it called.
type site struct {
	amount
	function string
	own      bool
	ways     map[way]amount
	callers  map[string]bool
}

// A way is one manner in which a site allocates.
type way struct {
	at        frame
	library   string // the function called there, or ""
	inHandler bool
}

func addToSite(sites map[string]*site, c call, a amount) {
	s := sites[c.site.function]
	if s == nil {
		s = &site{function: c.site.function, own: c.own, ways: map[way]amount{}, callers: map[string]bool{}}
		sites[s.function] = s
	}
	s.amount = s.plus(a)
	w := way{c.site, c.library(), c.inHandler()}
	s.ways[w] = s.ways[w].plus(a)
	if len(c.callers) > 0 {
		s.callers[c.callers[0].function] = true
	}
}

// mainWay returns the way that accounts for most of the site. Ties go by line and
// name, so that the order of the files makes no difference.
func (s *site) mainWay() way {
	weight := func(w way) float64 {
		a := s.ways[w]
		return ratio(a.objects, s.objects) + ratio(a.bytes, s.bytes) + ratio(float64(a.cpu), float64(s.cpu))
	}
	return slices.MinFunc(slices.Collect(maps.Keys(s.ways)), func(a, b way) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.at.line, b.at.line),
			cmp.Compare(a.at.file, b.at.file), cmp.Compare(a.library, b.library), cmp.Compare(a.handlerRank(), b.handlerRank()))
	})
}

func (w way) handlerRank() int {
	if w.inHandler {
		return 0
	}
	return 1
}

func totalOf(sites map[string]*site) (total amount) {
	for _, s := range sites {
		total = total.plus(s.amount)
	}
	return total
}

const (
	maxSitesShown = 5
	minSiteShare  = 0.05
)

// largest returns the sites worth showing, in descending order of measure. A program whose
// allocations are spread thinly still gets its first site.
func largest(sites map[string]*site, measure func(amount) float64) (shown []*site) {
	total := totalOf(sites)
	for i, s := range slices.SortedFunc(maps.Values(sites), func(a, b *site) int {
		return cmp.Or(cmp.Compare(measure(b.amount), measure(a.amount)), cmp.Compare(a.function, b.function))
	}) {
		if len(shown) < maxSitesShown && (i == 0 || s.partOf(total) >= minSiteShare) {
			shown = append(shown, s)
		}
	}
	return shown
}
