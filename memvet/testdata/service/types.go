// Package service is an online shop's use of memyard: mistakes in one file, and correct code in another.
package service

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/intern"
)

type product struct {
	Name    string
	Price   int
	Views   int64
	Tags    []string
	Digest  []byte
	Headers http.Header
	Added   time.Time
}

type catalogue struct {
	products []*product
	byName   map[string]*product
}

type byPrice []*product

func (p byPrice) Len() int           { return len(p) }
func (p byPrice) Less(i, j int) bool { return p[i].Price < p[j].Price }
func (p byPrice) Swap(i, j int)      { p[i], p[j] = p[j], p[i] }

type session struct {
	User   string
	Visits int
	Cart   []string
	Seen   map[string]bool
	Last   *product
}

type lineError struct{ line []byte }

func (e *lineError) Error() string { return string(e.line) }

type release struct{ notes []string }

func (*release) Close() error { return nil }

type server struct {
	settings atomic.Value
	releases memyard.Current[*release]
}

var (
	current  atomic.Pointer[catalogue]
	prices   atomic.Pointer[map[string]int]
	stock    map[string]int
	defaults *product
	recent   sync.Map
	table    = intern.NewTable(intern.Options{})
)

func reload(path string, build func() *catalogue) error {
	c, err := frozen.Load[*catalogue](path, frozen.Options{})
	if err != nil {
		if c, err = frozen.Copy(build(), frozen.Options{Name: "catalogue"}); err != nil {
			return err
		}
	}
	current.Store(c)
	return nil
}

func latest() *catalogue { return current.Load() }

func setPrices(built map[string]int) error {
	m, err := frozen.Copy(built, frozen.Options{})
	if err != nil {
		return err
	}
	prices.Store(&m)
	return nil
}

func loadStock(path string) (map[string]int, error) {
	return frozen.Load[map[string]int](path, frozen.Options{})
}

func (s *server) start(path string, p *product, r *release) (err error) {
	if stock, err = loadStock(path); err != nil {
		return err
	}
	settings, _ := frozen.Copy(p, frozen.Options{})
	s.settings.Store(settings)
	r, _ = frozen.Copy(r, frozen.Options{})
	return s.releases.Replace(r)
}

func setDefaults(p *product) { defaults = intern.Value(table, p) }
