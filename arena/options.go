package arena

import (
	"cmp"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
)

// Options configure an [Arena], a [Concurrent] arena or each arena of a [Pool].
// Zero fields mean the defaults. A constructor panics with
// [memyard.ErrInvalidArgument] on a negative size, or on Strict with a Backing.
type Options struct {
	// Name identifies the arena or pool in diagnostics.
	Name string

	// Budget is charged for every chunk, whether of Go memory or not.
	Budget *memyard.Budget

	// ChunkSize is the size of the first chunk for pointer-free data, by default
	// 1 KiB. Later chunks double, up to 1 MiB or ChunkSize if that is more. A
	// larger request gets a chunk of its own.
	ChunkSize int

	// MaxRetained is the most bytes of chunks that Reset keeps: by default 4 MiB,
	// or four times ChunkSize if that is more.
	MaxRetained int

	// MaxBytes caps the total size of one arena's chunks. Beyond it, allocation
	// fails with [memyard.ErrOutOfMemory]. No ordinary chunk is then larger than
	// a sixteenth of it, so that one type cannot take the room of the others.
	MaxBytes int

	// Backing supplies the chunks for pointer-free data, which Close gives back.
	// Values that hold pointers stay in Go memory.
	Backing memyard.Allocator

	// Strict never reuses memory. What Reset, Rewind and Put give up is left to the
	// collector unchanged, so code that outlives its request still sees its own
	// data. It costs a Go allocation for each chunk of each round.
	Strict bool

	// Debug turns on checks. TrackLeaks has a Pool record where each arena was got.
	// With a GuardEvery of 1, memory is not reused: what Reset, Rewind and Put give
	// up faults when it is used, unless Strict is set. In a value with pointers, only
	// the text of a string field does, and the rest reads as zero.
	// What Rewind gives up of a chunk that is still in use is only poisoned,
	// as is a chunk from a Backing that has no checks of its own.
	Debug memyard.Debug
}

func (o Options) check() {
	if o.ChunkSize < 0 || o.MaxRetained < 0 || o.MaxBytes < 0 {
		panic(fmt.Errorf("arena: %w: ChunkSize %d, MaxRetained %d and MaxBytes %d must not be negative; use 0 for the default",
			memyard.ErrInvalidArgument, o.ChunkSize, o.MaxRetained, o.MaxBytes))
	}
	if o.Strict && o.Backing != nil {
		panic(fmt.Errorf("arena: %w: Strict leaves chunks to the collector, so it cannot have a Backing; leave one of the two out", memyard.ErrInvalidArgument))
	}
}

func (o Options) policy() bump.Policy {
	p := bump.DefaultPolicy()
	p.FirstChunk = cmp.Or(o.ChunkSize, p.FirstChunk)
	p.MaxChunk = max(p.MaxChunk, p.FirstChunk)
	p.MaxRetained = cmp.Or(o.MaxRetained, max(p.MaxRetained, 4*min(p.FirstChunk, math.MaxInt/4)))
	if o.MaxBytes > 0 {
		p.MaxChunk = min(p.MaxChunk, max(o.MaxBytes/16, 1))
		p.FirstChunk = min(p.FirstChunk, p.MaxChunk)
	}
	p.NeverReuse = o.Strict
	return p.WithChecks(o.Debug)
}

func (o Options) supply(to *account.Account) *account.Supply {
	return account.NewSupply(to, o.MaxBytes)
}

// openAccount opens holder's account, and passes it to finish before a hook can be called.
// The hooks may be nil. An owner that has them must call NoteIdle.
func openAccount[T any](holder *T, finish func(*account.Account), kind string, o Options, trim func(*T), idle func(*T) int64) {
	o.check()
	account.Open(holder, account.Options[T]{
		Kind: kind, Name: o.Name, Budget: o.Budget, Backing: o.Backing, Sampler: sampler.New(o.Debug),
		Trim: trim, Idle: idle, NotesIdle: true, Finish: finish,
	})
}
