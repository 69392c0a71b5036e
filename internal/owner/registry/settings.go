package registry

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/bytesize"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Settings has the fields of memyard.Debug, which documents them.
type Settings struct {
	TrackLeaks  bool
	GuardEvery  int
	GuardMemory int64
	ProfileRate int
	Report      func(error)
}

// ChecksAll reports whether every block is checked, by guard or by poison.
func (s Settings) ChecksAll() bool { return s.GuardEvery == 1 }

// TracksAll reports whether every block has a record.
func (s Settings) TracksAll() bool { return s.TrackLeaks || s.ChecksAll() }

// DefaultProfileRate is the default of runtime.MemProfileRate. That variable cannot
// be read instead, because the linker zeroes it in programs without a heap profile.
const DefaultProfileRate = 512 << 10

const variable = "MEMYARD"

const defaultGuardMemory = 32 << 20

var (
	defaults     atomic.Pointer[Settings]
	readDefaults sync.Once
)

// WithDefaults fills the zero fields of s from the process's settings, which are
// read from MEMYARD when they are first needed.
//
//go:norace
func (s Settings) WithDefaults() Settings {
	xunsafe.HideSync()
	d := defaults.Load()
	xunsafe.ShowSync()
	if d == nil {
		d = loadDefaults()
	}
	return Settings{
		TrackLeaks:  s.TrackLeaks || d.TrackLeaks,
		GuardEvery:  cmp.Or(s.GuardEvery, d.GuardEvery),
		GuardMemory: cmp.Or(s.GuardMemory, d.GuardMemory),
		ProfileRate: cmp.Or(s.ProfileRate, d.ProfileRate),
		Report:      s.Report,
	}
}

func loadDefaults() *Settings {
	var err error
	readDefaults.Do(func() {
		var s Settings
		s, err = parseSettings(os.Getenv(variable))
		watchTestLog()
		defaults.Store(&s)
	})
	if err != nil {
		Report(err)
	}
	return defaults.Load()
}

// ChecksAllByDefault reports whether the process's settings check every block. It is
// cheap enough for a fast path, and is right once any owner has been made.
//
//go:norace
func ChecksAllByDefault() bool {
	xunsafe.HideSync()
	d := defaults.Load()
	xunsafe.ShowSync()
	return d != nil && d.GuardEvery == 1
}

// SetDefaults replaces the process's settings with the non-zero fields of s. An
// owner that is in use notices at its next sample.
func SetDefaults(s Settings) {
	s = s.WithDefaults()
	defaults.Store(&s)
}

// parseSettings reads name=value pairs between commas, of which the last wins. It
// applies the valid ones, and its error names the others.
func parseSettings(text string) (Settings, error) {
	s := Settings{GuardMemory: defaultGuardMemory, ProfileRate: DefaultProfileRate}
	var problems error
	for pair := range strings.SplitSeq(text, ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		if err := s.set(strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)); err != nil {
			problems = errors.Join(problems, fmt.Errorf("MEMYARD: ignoring %q: %w", pair, err))
		}
	}
	return s, problems
}

func (s *Settings) set(name, value string) error {
	switch name {
	case "leaks":
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("leaks takes 0 or 1")
		}
		s.TrackLeaks = on
	case "guard":
		every, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("guard takes the n of one block in n, such as guard=10000")
		}
		s.GuardEvery = int(every)
	case "guardmem":
		size, err := bytesize.Parse(value)
		if err != nil {
			return err
		}
		s.GuardMemory = size
	case "profile":
		rate, err := bytesize.Parse(value)
		if err != nil {
			return err
		}
		s.ProfileRate = cmp.Or(int(min(rate, math.MaxInt)), -1)
	default:
		return errors.New("no such setting; there are leaks, guard, guardmem and profile")
	}
	return nil
}
