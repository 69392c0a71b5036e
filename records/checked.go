package records

import (
	"github.com/memyard/memyard/internal/check/sampler"
)

// checked returns yield itself, unless every block is checked. The loop then gets copies
// that fault once it has gone on, however few the records are.
func (s *store) checked(yield func([]byte, error) bool) func([]byte, error) bool {
	if !sampler.Of(s.memory.account).Settings().ChecksAll() {
		return yield
	}
	return func(record []byte, err error) bool {
		view := sampler.Of(s.memory.account).View(record)
		defer view.End()
		return yield(view.Bytes, err)
	}
}
