package records

import (
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/invariant"
)

var errReentry = invalid("a function that the Buffer or Sorter is running called it, and would wait for itself; " +
	"make the call after that function has returned")

// callbackRunners are the goroutines that a store's calls may wait for. They run the user's
// functions, so a call from one of them must panic where another would wait.
//
// A build that cannot tell goroutines apart has none, and such a call hangs there.
type callbackRunners struct {
	filler    atomic.Uintptr // is in AppendFunc's fill, and holds the store's lock
	exclusive gid.ID         // has the store to itself; guarded by the store's lock
	helpers   sync.Map       // the gid.ID of each that sorts or merges, with no value
}

// start runs work on a helper.
func (in *callbackRunners) start(running *sync.WaitGroup, work func()) {
	running.Go(func() {
		self := gid.Current()
		in.helpers.Store(self, nil)
		defer in.helpers.Delete(self)
		work()
	})
}

// fillLocked calls fill for a goroutine that holds the store's lock.
func (in *callbackRunners) fillLocked(fill func([]byte), room []byte) {
	if invariant.Enabled { // fill may call any other owner
		defer invariant.EndCallOut(invariant.CallOut())
	}
	in.filler.Store(uintptr(gid.Current()))
	defer in.filler.Store(uintptr(gid.Unknown))
	fill(room)
}

// refuseFromFill comes before taking the store's lock.
func (in *callbackRunners) refuseFromFill() {
	if filler := gid.ID(in.filler.Load()); filler != gid.Unknown && filler == gid.Current() {
		panic(errReentry)
	}
}

// refuse comes before waiting for the store or its helpers. The caller holds the lock.
func (in *callbackRunners) refuse() {
	if self := gid.Current(); self != gid.Unknown {
		if _, isHelper := in.helpers.Load(self); isHelper || self == in.exclusive {
			panic(errReentry)
		}
	}
}
