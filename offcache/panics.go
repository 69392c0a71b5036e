package offcache

import (
	"fmt"
	"runtime/debug"

	"github.com/memyard/memyard/internal/check/sampler"
)

// A callbackPanic carries a panic of the user's code off a goroutine of ours, where it would
// end the process.
type callbackPanic struct {
	callback string
	value    any
	stack    []byte
}

// catch takes the result of recover, and returns nil if that is.
func catch(callback string, value any) *callbackPanic {
	if value == nil {
		return nil
	}
	return &callbackPanic{callback, value, debug.Stack()}
}

func (p *callbackPanic) Error() string {
	return fmt.Sprintf("offcache: %s panicked: %v\n\n%s", p.callback, p.value, p.stack)
}

func (p *callbackPanic) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// report is for an error that no call can return.
func (c *Cache) report(err error) { sampler.Of(c.pool.Account()).Report(err) }
