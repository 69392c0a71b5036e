package records

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

type event struct {
	User   string
	Score  int32
	At     time.Time
	Tags   []string
	Parent *event
	serial int
}

func eventKey(key []byte, e event) []byte {
	return AppendInt(AppendString(key, e.User, Ascending), e.Score, Descending)
}

func compareEvents(x, y event) int {
	return cmp.Or(cmp.Compare(x.User, y.User), cmp.Compare(y.Score, x.Score))
}

func randomEvent(rng *rand.Rand, serial int) event {
	e := event{User: edgyString(rng), Score: rng.Int32N(600) - 300, At: time.Unix(rng.Int64N(1<<32), 7).UTC(), serial: serial}
	switch rng.IntN(100) {
	case 0:
		e.User += strings.Repeat("k", 120+rng.IntN(20)) // around the longest key with a one-byte length
	case 1:
		e.Tags = []string{strings.Repeat("v", rng.IntN(20_000))}
	case 2:
		e.Tags, e.Parent = []string{}, &event{User: "parent"}
	}
	return e
}

func newTyped[T any](t testing.TB, o Options, order TypedOrder[T], c memyard.Codec[T]) *TypedSorter[T] {
	t.Helper()
	s, err := NewTypedSorterWithCodec(o, order, c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func values[T any](ctx context.Context, s *TypedSorter[T]) (got []T, err error) {
	for v, err := range s.Sorted(ctx) {
		if err != nil {
			return got, err
		}
		got = append(got, v)
	}
	return got, nil
}

func wantValues[T any](t *testing.T, s *TypedSorter[T], want []T) {
	t.Helper()
	got, err := values(t.Context(), s)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%d values differ from the %d wanted: %v", len(got), len(want), err)
	}
}

func TestTypedSorterAgreesWithAStableSort(t *testing.T) {
	for seed := range fullOrShort[uint64](6, 2) {
		rng := rand.New(rand.NewPCG(seed, 5))
		o := Options{MemoryLimit: leastLimit << (2 * (seed % 3)), Workers: 1 + int(seed%2)}
		s := newTyped(t, o, TypedOrder[event]{Key: eventKey}, nil)
		wantValues(t, s, nil)
		var model []event
		for range 2 {
			for range 2500 {
				model = append(model, randomEvent(rng, len(model)))
				must(t, s.Append(model[len(model)-1]))
			}
			for range s.Sorted(t.Context()) {
				wantError(t, s.Append(event{}), ErrScanning)
				break
			}
			s.Trim()
			wantValues(t, s, slices.SortedStableFunc(slices.Values(model), compareEvents))
		}
		kept, err := values(t.Context(), s)
		if must(t, err); s.Len() != 5000 || seed%3 == 0 && o.MemoryLimit < 1<<20 && s.Stats().Spilled == 0 {
			t.Errorf("%+v", s.Stats())
		}
		must(t, s.Reset())
		wantValues(t, s, nil)
		must(t, s.Close())
		if slices.SortStableFunc(model, compareEvents); !reflect.DeepEqual(kept, model) {
			t.Error("the values did not outlive the sorter")
		}
		wantError(t, s.Append(event{}), memyard.ErrClosed)
		_, err = values(t.Context(), s)
		wantError(t, err, memyard.ErrClosed)
	}
}

func TestTypedCombineFoldsFromTheLeft(t *testing.T) {
	type group struct {
		key     string
		serials []int
	}
	s := newTyped(t, Options{MemoryLimit: leastLimit}, TypedOrder[group]{
		Key:     func(_ []byte, g group) []byte { return []byte(g.key) }, // the empty key too
		Combine: func(soFar, next group) group { return group{soFar.key, append(soFar.serials, next.serials...)} },
	}, nil)
	rng, model := rand.New(rand.NewPCG(1, 6)), map[string][]int{}
	for i := range fullOrShort(10_000, 2000) {
		key := edgyString(rng)
		model[key] = append(model[key], i)
		must(t, s.Append(group{key, []int{i}}))
	}
	var want []group
	for key, serials := range model {
		want = append(want, group{key, serials})
	}
	slices.SortFunc(want, func(x, y group) int { return cmp.Compare(x.key, y.key) })
	for range s.Sorted(t.Context()) {
		break
	}
	wantValues(t, s, want)
}

func TestTypedSorterTakesSeveralProducers(t *testing.T) {
	const producers = 4
	each := fullOrShort(5000, 1500)
	s := newTyped(t, Options{MemoryLimit: leastLimit}, TypedOrder[[2]int]{
		Key: func(key []byte, v [2]int) []byte { return AppendInt(key, v[0], Ascending) },
	}, nil)
	var want [][2]int
	var running sync.WaitGroup
	for producer := range producers {
		for i := range each {
			want = append(want, [2]int{producer, i})
		}
		running.Go(func() {
			for i := range each {
				if err := s.Append([2]int{producer, i}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	wantValues(t, s, want)
}

func TestKeyMayBeTheCallersOwnMemory(t *testing.T) {
	own := bytes.Repeat([]byte{1}, 1000)
	s := newTyped(t, Options{}, TypedOrder[bool]{Key: func(key []byte, isOwn bool) []byte {
		if isOwn {
			return own
		}
		return append(key, 2, 0)[1:]
	}}, nil)
	must(t, errors.Join(s.Append(true), s.Append(false)))
	if wantValues(t, s, []bool{false, true}); !testkit.IsFilled(own, 1) {
		t.Error("the sorter wrote to a key")
	}
}

// A moodyCodec is JSON that fails or panics for one value.
type moodyCodec struct{ noAppend, noDecode, panics string }

func (c *moodyCodec) Append(dst []byte, v any) ([]byte, error) {
	if v == c.noAppend {
		return nil, errInjected
	}
	text, err := json.Marshal(v)
	return append(dst, text...), err
}

func (c *moodyCodec) Decode(src []byte) (v any, err error) {
	switch err = json.Unmarshal(src, &v); v {
	case c.noDecode:
		return nil, errInjected
	case c.panics:
		panic(errInjected)
	}
	return v, err
}

func TestTypedFailuresLoseNothing(t *testing.T) {
	for _, combine := range []func(soFar, next any) any{nil, func(soFar, _ any) any { return soFar }} {
		c := &moodyCodec{noAppend: "x"}
		s := newTyped[any](t, Options{}, TypedOrder[any]{Combine: combine, Key: func(key []byte, v any) []byte {
			if v == nil {
				panic(errInjected)
			}
			return AppendString(key, v.(string), Ascending)
		}}, c)
		must(t, errors.Join(s.Append("c"), s.Append("a"), s.Append("b")))
		wantError(t, s.Append("x"), errInjected)
		_ = testkit.PanicsWith(t, errInjected, func() { _ = s.Append(nil) })

		*c = moodyCodec{noDecode: "b"}
		_, err := values(t.Context(), s)
		wantError(t, err, errInjected)
		*c = moodyCodec{panics: "b"}
		_ = testkit.PanicsWith(t, errInjected, func() { _, _ = values(t.Context(), s) })
		*c = moodyCodec{}
		ctx, cancel := context.WithCancel(t.Context())
		for _, err = range s.Sorted(ctx) {
			cancel()
		}
		cancel()
		wantError(t, err, context.Canceled)
		wantValues(t, s, []any{"a", "b", "c"})
	}
}

func TestTypedSorterRefusesWhatItCannotTake(t *testing.T) {
	type job struct{ Inner struct{ Run func() } }
	_, err := NewTypedSorter(Options{}, TypedOrder[job]{Key: func(key []byte, _ job) []byte { return key }})
	if wantError(t, err, memyard.ErrInvalidArgument); !strings.Contains(err.Error(), "Inner.Run") {
		t.Errorf("the error does not name the field: %v", err)
	}
	_, err = NewTypedSorter(Options{}, TypedOrder[int]{})
	wantError(t, err, memyard.ErrInvalidArgument)
	_, err = NewTypedSorter(Options{Workers: -1}, TypedOrder[event]{Key: eventKey})
	wantError(t, err, memyard.ErrInvalidArgument)

	s := newTyped(t, Options{}, TypedOrder[any]{Key: func(key []byte, _ any) []byte { return key }}, nil)
	if s.Append(func() {}) == nil || s.Len() != 0 {
		t.Error("a function was accepted")
	}
	for _, s := range []*TypedSorter[int]{nil, {}} {
		for _, call := range []func(){
			func() { _ = s.Append(0) }, func() { s.Sorted(t.Context()) }, func() { s.Len() }, func() { s.Stats() },
			func() { _ = s.Reset() }, s.Trim, func() { _ = s.Close() },
		} {
			_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, call)
		}
	}
}

func TestTypedAppendAllocatesNothing(t *testing.T) {
	if xunsafe.Sanitized || invariant.Enabled {
		t.Skip("the checks allocate, and the race detector empties pools at random")
	}
	s := newTyped(t, Options{MemoryLimit: 64 << 20}, TypedOrder[event]{Key: eventKey}, nil)
	e := event{User: strings.Repeat("u", 300), At: time.Unix(1, 0), Tags: []string{"a"}}
	if allocs := testing.AllocsPerRun(500, func() { _ = s.Append(e) }); allocs != 0 || s.Len() != 501 {
		t.Errorf("%v allocations in each of %d appends", allocs, s.Len())
	}
}

func TestValuesDecodedAheadComeInOrder(t *testing.T) {
	for _, combine := range []func(soFar, next event) event{nil, func(soFar, _ event) event { return soFar }} {
		s := newTyped(t, Options{MemoryLimit: 16 * leastLimit, Workers: 3}, TypedOrder[event]{Key: eventKey, Combine: combine}, nil)
		rng := rand.New(rand.NewPCG(1, 8))
		var want []event
		for serial := range fullOrShort(8000, 3000) {
			want = append(want, randomEvent(rng, serial))
			must(t, s.Append(want[serial]))
		}
		if slices.SortStableFunc(want, compareEvents); combine != nil {
			want = slices.CompactFunc(want, func(x, y event) bool { return compareEvents(x, y) == 0 })
		}
		var got []event
		for e, err := range s.Sorted(t.Context()) {
			if must(t, err); len(got)%100 == 0 {
				time.Sleep(100 * time.Microsecond) // lets the merge get ahead
			}
			got = append(got, e)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%d values differ from the %d wanted", len(got), len(want))
		}
	}
}
