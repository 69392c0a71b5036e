package pages

import (
	"errors"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/budget"
)

// refusalRepeats is how many times a pool for a cache repeats a refusal before it asks its
// budget again, unless the budget has room. Asking makes other owners trim, and a full
// cache would otherwise ask on every write.
const refusalRepeats = 4096

// ErrMustReclaim means that the budget or the OS has refused, but that other owners
// have yet to be asked for memory. Only a pool with Options.ForCache returns it.
var ErrMustReclaim = errors.New("page pool must ask other owners for memory")

// Reclaim is Take that has other owners give memory back before it fails. The caller
// may hold only outer locks.
func (p *Pool) Reclaim() (Ref, error) {
	page, err := p.takeOrGrow()
	if err != nil {
		if p.awaitFetch(); p.Idle() > 0 { // the last of the room went to a huge page
			page, err = p.takeOrGrow()
		}
	}
	if err == nil || errors.Is(err, ErrFull) {
		return page, err
	}
	return p.retryTake(err)
}

func (p *Pool) retryTake(err error) (page Ref, _ error) {
	err = account.Retry(err, account.OneCharge, func() (err error) {
		page, err = p.takeOrGrow()
		return err
	})
	if err != nil && p.options.ForCache {
		p.refusal.Store(new(err))
		p.refusals.Store(refusalRepeats)
	}
	return page, err
}

func (p *Pool) takeOrGrow() (Ref, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Idle() == 0 {
		if err := p.grow(); err != nil {
			return 0, err
		}
	}
	return p.pop(), nil
}

// Refusal returns the error that Take would, if that is known without taking the lock.
func (p *Pool) Refusal() error {
	if p.full.Load() {
		return ErrFull
	}
	return p.repeatRefusal()
}

func (p *Pool) repeatRefusal() error {
	if p.refusals.Load() <= 0 || p.Idle() > 0 {
		return nil
	}
	if err := *p.refusal.Load(); !budget.HasRoomAgain(err) {
		p.refusals.Add(-1)
		return err
	}
	p.AskAgain()
	return nil
}

// AskAgain forgets a refusal, so that the next Take turns to the budget and the OS.
func (p *Pool) AskAgain() { p.refusals.Store(0) }

// ChargeGoHeap charges Go memory that describes the pool's pages, such as an index's
// directory. A cache is not charged: it sets a share of its limit aside for such lists,
// which take a few bytes a page, so that evicting a page always makes room for a page.
func (p *Pool) ChargeGoHeap(n int64) error {
	if p.options.ForCache {
		return nil
	}
	return p.account.Reserve(account.GoHeap, n)
}

// RefundGoHeap undoes ChargeGoHeap.
func (p *Pool) RefundGoHeap(n int64) {
	if !p.options.ForCache {
		p.account.Refund(account.GoHeap, n)
	}
}
