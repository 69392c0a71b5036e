package offmap

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func keepInt(*int, bool) bool { return true }

func TestNilZeroAndClosedMapsSayWhatToDo(t *testing.T) {
	closedBytes, closedMap := filled(t, 1, 5000), filledMap(t, 1)
	must(t, errors.Join(closedBytes.Close(), closedMap.Close()))
	key := make([]byte, 40)
	for i, b := range []*Bytes{nil, {}, closedBytes} {
		m, v := []*Map[int, int]{nil, {}, closedMap}[i], []*Values[int]{nil, {}, ValuesOf[int](b)}[i]
		for _, err := range []error{
			b.Set(key, nil), b.Update(key, nil), b.Grow(1),
			m.Set(1, 1), m.Update(1, nil), m.Grow(1),
			v.Set(key, 1), v.Update(key, nil),
		} {
			if !errors.Is(err, memyard.ErrClosed) {
				t.Errorf("case %d: got %v", i, err)
			}
		}
		for _, use := range []func(){
			func() { b.Get(nil, key) }, func() { b.View(key, nil) }, func() { b.Delete(key) }, func() { b.All()(nil) }, b.Clear,
			func() { m.Get(1) }, func() { m.View(1, nil) }, func() { m.Delete(1) }, func() { m.All()(nil) }, m.Clear,
			func() { v.Get(key) }, func() { v.All()(nil) },
		} {
			testkit.PanicsWith(t, memyard.ErrClosed, use)
		}
		b.Trim()
		m.Trim()
		if must(t, errors.Join(b.Close(), m.Close())); b.Len()+m.Len() != 0 || b.Stats().Committed+m.Stats().Committed != 0 {
			t.Errorf("case %d: the map is not empty", i)
		}
	}
}

func TestUpdateMayReadButNotWrite(t *testing.T) {
	m := filledMap(t, 10)
	for _, write := range []func(){
		func() { _ = m.Set(2, 0) }, func() { _ = m.Update(2, keepInt) }, func() { m.Delete(1) },
		func() { _ = m.Grow(1) }, m.Clear, m.Trim, func() { _ = m.Close() },
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
			_ = m.Update(1, func(value *int, _ bool) bool {
				*value, _ = m.Get(9)
				write()
				return true
			})
		})
		if value, _ := m.Get(1); value != 1 || m.Len() != 10 {
			t.Fatalf("after a panic the value is %d, of %d entries", value, m.Len())
		}
	}
	must(t, m.Set(1, 2))
}

func TestUpdateRefusesAKeyThatItsFunctionChanged(t *testing.T) {
	m := filled(t, 2, 8)
	for id := range 3 { // the last is absent
		for _, keep := range []bool{true, false} {
			key := keyOf(id)
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
				_ = m.Update(key, func([]byte, bool) ([]byte, bool) { return append(key[:0], "scratch"...), keep })
			})
		}
	}
	for key := range m.All() {
		if value, _ := m.Get(nil, key); len(value) != 8 || m.Len() != 2 {
			t.Errorf("key %q has %q, of %d entries", key, value, m.Len())
		}
	}
}

func TestValuesRefuseOtherTypes(t *testing.T) {
	m := filled(t, 1, 3)
	values := ValuesOf[int](m)
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { values.Get(keyOf(0)) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { _ = values.Update(keyOf(0), keepInt) })
	testkit.PanicsWith(t, memyard.ErrHasPointers, func() { ValuesOf[string](m) })
	must(t, values.Set(keyOf(0), 1))
}

// The race may damage the map before it is seen, so it runs in a process of its own,
// and a diagnosis in one of three runs will do.
func TestRacingWritersStopWithADiagnosis(t *testing.T) {
	if xunsafe.RaceEnabled || runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs two processors, and a race that the detector does not report first")
	}
	if testkit.IsChild(t) {
		m := New[int, int](Options{})
		write := func(key int) {
			for ; ; key += 2 {
				_ = m.Set(key%(1<<20), key)
			}
		}
		go write(0)
		write(1)
	}
	var output string
	for range 3 {
		if output, _ = testkit.RunChild(t, "GOTRACEBACK=none"); strings.Contains(output, "concurrent map writes") {
			return
		}
	}
	t.Errorf("the last run said:\n%s", output)
}

func TestEveryCallSeesAWriteInProgress(t *testing.T) {
	b, m := filled(t, 1, 1), filledMap(t, 1)
	b.current.now, m.current.now = writing, writing
	defer func() { b.current.now, m.current.now = idle, idle }()
	for _, use := range []func(){
		func() { b.Get(nil, nil) }, func() { _ = b.Set(nil, nil) }, func() { b.Delete(nil) }, b.Clear, b.Trim,
		func() { m.Get(1) }, func() { _ = m.Set(1, 1) }, func() { m.Delete(1) }, m.Clear, m.Trim,
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, use)
	}
}

func TestACopyOfABytesOrAMapPanics(t *testing.T) {
	b, m := testkit.CopyOf(filled(t, 1, 8)), testkit.CopyOf(filledMap(t, 1))
	for _, call := range []func(){
		func() { b.Get(nil, nil) }, func() { _ = b.Set(nil, nil) }, func() { b.Len() }, func() { b.Stats() }, func() { _ = b.Close() }, b.Trim,
		func() { m.Get(1) }, func() { _ = m.Set(1, 1) }, func() { m.Len() }, func() { m.Stats() }, func() { _ = m.Close() }, m.Clear,
		func() { ValuesOf[int](b).Get(nil) },
	} {
		testkit.WantError(t, testkit.PanicsWith(t, memyard.ErrInvalidArgument, call), memyard.ErrInvalidArgument, "copied")
	}
}

func TestDebugChecksWhatOneMapLends(t *testing.T) {
	if !vmem.CanMakeReadOnly {
		t.Skip("no guard pages here")
	}
	if testkit.IsChild(t) {
		m := NewBytes(Options{Debug: memyard.Debug{GuardEvery: 1}})
		defer m.Close()
		must(t, m.Set(nil, []byte("value")))
		var kept []byte
		m.View(nil, func(value []byte) { kept = value }) //memvet:ignore the misuse under test
		t.Log(string(kept))
	} else if out, err := testkit.RunChild(t); err == nil || !strings.Contains(out, "fault") {
		t.Errorf("a use after the callback gave %v and\n%s", err, out)
	}
}

func TestEntriesThatCloseFreesAreNoLeak(t *testing.T) {
	m := NewBytes(Options{Debug: memyard.Debug{TrackLeaks: true, Report: func(err error) { t.Error(err) }}})
	must(t, errors.Join(m.Set(keyOf(1), nil), m.Set(keyOf(2), make([]byte, 10_000)), m.Close()))
}
