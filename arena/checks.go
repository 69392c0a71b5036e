package arena

import (
	"fmt"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A loanHistory is kept for each arena of a pool that tracks leaks.
type loanHistory struct {
	id         uintptr // not an address, which may be reused while a lost arena's record stands
	got, ended *registry.Site
	once       bool // never lent again, so that a late use or Put is always caught
}

func (l *lease) noteGet() {
	l.history.got = registry.Here()
	sampler.Of(l.list.account).Lend(l.history.id, l.history.got)
}

// checkEnd comes before the loan ends, while the lease is still the caller's. It
// panics if the loan is over already.
func (l *lease) checkEnd() {
	if l.phase() != lent {
		panic(l.alreadyBack())
	}
	if l.history != nil {
		l.history.ended = registry.Here()
		sampler.Of(l.list.account).Drop(l.history.id)
	}
}

func (l *lease) alreadyBack() error {
	if l.history == nil {
		return errAlreadyBack
	}
	return fmt.Errorf("%w; it was got at\n%sand given back at\n%sand given back again at\n%s",
		errAlreadyBack, l.history.got, l.history.ended, registry.Here())
}
