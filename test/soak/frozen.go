package main

import (
	"runtime"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
)

const frozenName = "frozen"

// A page is one part of a frozen value. It has each kind of reference that an image holds.
type page struct {
	text     []byte
	margins  map[string][]byte
	previous *page
}

// A freezer replaces a frozen value now and then, and reads it in between.
type freezer struct {
	seat
	got, want map[int]*page
}

func openFrozen(s seat) job { return &freezer{seat: s} }

func (j *freezer) step() {
	if j.oneIn(100) {
		j.replace()
	} else if len(j.want) > 0 {
		checkPage(j.got, j.want, j.IntN(len(j.want)))
	}
}

func (j *freezer) replace() {
	book := map[int]*page{}
	for number := range 1 + j.IntN(8<<j.IntN(7)) {
		book[number] = &page{j.contents(j.smallSize()), map[string][]byte{"left": j.contents(j.IntN(20))}, book[number-1]}
	}
	// A refusal gives the original back, which must be just as readable.
	var err error
	j.got, err = frozen.Copy(book, frozen.Options{Budget: j.budget(j.dice), Debug: j.debug})
	j.want = book
	j.did(frozenName, err)
}

func checkPage(got, want map[int]*page, number int) {
	p := got[number]
	check(p != nil && p.previous == got[number-1], "corruption in %s: page %d is missing or out of its place", frozenName, number)
	checkSame(frozenName, p.text, want[number].text)
	checkSame(frozenName, p.margins["left"], want[number].margins["left"])
}

func (j *freezer) close() {
	thawed := frozen.Thaw(j.got)
	for number := range j.want {
		checkPage(j.got, j.want, number)
		checkPage(thawed, j.want, number)
	}
	j.got = nil
}

// awaitCollector gives the collector time to free the frozen values that were charged to b.
func awaitCollector(b *memyard.Budget) {
	for tries := 0; b.Used() > 0 && tries < 50; tries++ {
		runtime.GC()
		time.Sleep(time.Duration(tries) * time.Millisecond)
	}
}
