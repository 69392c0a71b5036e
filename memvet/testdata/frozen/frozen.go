package frozen

import (
	"log"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/memyard/memyard/frozen"
)

type item struct {
	price int
	name  string
}

type stats struct{ hits int }

type catalogue struct {
	items  []item
	byName map[string]*item
	best   *item
	raw    *byte
}

func (c *catalogue) rename(name string) { c.best.name = name }

func (c *catalogue) index() {
	if c.byName == nil {
		c.byName = map[string]*item{}
	}
}

func stores(c *catalogue, name string) error {
	c, err := frozen.Copy(c, frozen.Options{Name: "catalogue"})
	if err != nil {
		c.best = nil // c is still the original
		return err
	}
	c.items[0].price = 1              // want "store into the frozen result of Copy at line 35, which is read-only; change the value before freezing it, or a copy from frozen.Thaw"
	c.byName[name] = nil              // want "frozen"
	c.byName[name].price++            // want "frozen"
	delete(c.byName, name)            // want "frozen"
	c.items = append(c.items, item{}) // want "frozen"
	slices.Reverse(c.items)           // want "frozen"
	c.rename(name)                    // want "frozen"
	for _, it := range c.byName {
		it.price = 0 // want "frozen"
	}
	return nil
}

var current map[string]int

func inAGlobal(path string) (err error) {
	if current, err = frozen.Load[map[string]int](path, frozen.Options{}); err != nil {
		return err
	}
	current["x"]++ // want "frozen result of Load"

	maps.Copy(current, map[string]int{"y": 1}) // want "frozen"
	return nil
}

func byValue(c catalogue) catalogue {
	c, _ = frozen.Copy(c, frozen.Options{})
	c.items[0].price = 1 // want "frozen"
	c.best = &item{}     // the struct itself is the function's own
	c.best.price = 1
	return c
}

type counter struct {
	hits atomic.Int64
	n    int
	last *item
	best *item
}

func writable(c *counter, it *item) {
	c, _ = frozen.Copy(c, frozen.Options{Writable: true})
	c.hits.Add(1)
	c.n++
	c.last = nil
	c.last = c.best
	c.last = it // want "even Writable lets only numbers change"
}

// The rest is correct.

func unseenOptions(c *counter, o frozen.Options) {
	c, _ = frozen.Copy(c, o)
	c.n++
}

func notInTheCopy(original *catalogue) []item {
	c, _ := frozen.Copy(original, frozen.Options{})
	original.best.price = 1
	*c.raw = 1
	c.index()
	it := c.items[0]
	it.price = 2
	items := slices.Clone(c.items)
	items[0] = it
	return items
}

type service struct {
	stats *stats `memyard:"keep"`
	log   *log.Logger
}

func kept(s *service) {
	s, _ = frozen.Copy(s, frozen.Options{})
	s.stats.hits++
	*s.log = log.Logger{}
}

func thawed(c *catalogue, edit bool) {
	c, _ = frozen.Copy(c, frozen.Options{})
	if edit {
		c = frozen.Thaw(c)
	}
	if edit {
		c.best.price = 1
	}
	frozen.Thaw(c).items[0].price = 1
}

func thaw() { current = frozen.Thaw(current) }

func thawedGlobal() {
	current, _ = frozen.Copy(current, frozen.Options{})
	thaw()
	current["x"]++
}

func eachRound(next func() *catalogue, publish func(*catalogue)) {
	for {
		c := next()
		c.best.price = 1
		c, _ = frozen.Copy(c, frozen.Options{})
		publish(c)
	}
}
