package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
)

const frozenName = "frozen"

// A page is one part of a frozen value. It has each kind of reference that an image holds.
type page struct {
	title    string
	text     []byte
	margins  map[string][]byte
	previous *page
}

// An edition is one version of a frozen value, and its original.
type edition struct{ got, want map[int]*page }

// A freezer reads its yard's latest edition, and now and then replaces that while others read it.
// It also keeps a page and a string of earlier editions, which nothing else may refer to by then.
type freezer struct {
	seat
	keptPage, wantPage   *page
	keptTitle, wantTitle string
}

func openFrozen(s seat) job { return &freezer{seat: s} }

func (j *freezer) step() {
	e := j.edition.Load()
	if e == nil || j.oneIn(100) {
		j.reload()
		return
	}
	number := j.IntN(len(e.want))
	checkPage(e.got, e.want, number)
	switch j.IntN(200) {
	case 0, 1, 2, 3:
		j.checkKept()
		j.keptPage, j.wantPage = e.got[number], e.want[number]
	case 4, 5, 6, 7:
		j.checkKept()
		j.keptTitle, j.wantTitle = e.got[number].title, e.want[number].title
	case 8:
		thawed := frozen.Thaw(e.got)
		for number := range e.want {
			checkPage(thawed, e.want, number)
		}
	}
}

func (j *freezer) reload() {
	book := map[int]*page{}
	for number := range 1 + j.IntN(8<<j.IntN(7)) {
		book[number] = &page{
			string(j.contents(j.IntN(40))), j.contents(j.smallSize()), map[string][]byte{"left": j.contents(j.IntN(20))}, book[number-1],
		}
	}
	o := frozen.Options{Budget: j.budget(j.dice), Debug: j.debug}
	if !j.oneIn(16) {
		got, err := frozen.Copy(book, o)
		j.did(frozenName, err) // a refusal gives the original back, which must be just as readable
		j.edition.Store(&edition{got, book})
		return
	}
	path := filepath.Join(j.spills, strconv.FormatUint(j.Uint64(), 16))
	if !j.did(frozenName, frozen.Save(path, book)) {
		return
	}
	if got, err := frozen.Load[map[int]*page](path, o); j.did(frozenName, err) {
		j.edition.Store(&edition{got, book})
	}
	must(os.Remove(path))
}

func checkPage(got, want map[int]*page, number int) {
	p := got[number]
	check(p != nil && p.previous == got[number-1], "corruption in %s: page %d is missing or out of its place", frozenName, number)
	checkContents(p, want[number])
}

func checkContents(got, want *page) {
	check(got.title == want.title, "corruption in %s: a title has changed", frozenName)
	checkSame(frozenName, got.text, want.text)
	checkSame(frozenName, got.margins["left"], want.margins["left"])
}

func (j *freezer) checkKept() {
	check(j.keptTitle == j.wantTitle, "corruption in %s: a string of an earlier version has changed", frozenName)
	for got, want := j.keptPage, j.wantPage; want != nil; got, want = got.previous, want.previous {
		checkContents(got, want)
	}
}

func (j *freezer) close() {
	j.checkKept()
	j.keptPage, j.keptTitle = nil, ""
}

// awaitCollector gives the collector time to free the frozen values that were charged to b.
func awaitCollector(b *memyard.Budget) {
	for tries := 0; b.Used() > 0 && tries < 50; tries++ {
		runtime.GC()
		time.Sleep(time.Duration(tries) * time.Millisecond)
	}
}
