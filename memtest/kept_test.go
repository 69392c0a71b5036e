//memvet:ignore these programs keep memory too long on purpose

package memtest_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"unsafe"

	"github.com/memyard/memyard/adapt/httpmem"
	"github.com/memyard/memyard/arena"
	goarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

var theKey, theValue = []byte("key"), []byte("value")

func filledMap(t *testing.T) *offmap.Bytes {
	m := offmap.NewBytes(offmap.Options{})
	t.Cleanup(func() { _ = m.Close() })
	_ = m.Set(theKey, theValue)
	return m
}

func filledCache() *offcache.Cache {
	c, _ := offcache.New(offcache.Options{MaxBytes: 16 << 20})
	_ = c.Set(theKey, theValue)
	return c
}

// keptPrograms each keep a few bytes past their end under memtest.Main, and then read them.
func keptPrograms() (programs []wrongProgram) {
	var kept []byte
	keepAndChange := func(value []byte, _ bool) ([]byte, bool) { kept = value; return value, true }
	add := func(name, says string, keep func(t *testing.T)) {
		p := wrongProgram{name: "kept/" + name, main: true, needs: vmem.CanMakeReadOnly, saysNot: "still readable", run: func(t *testing.T) {
			keep(t)
			runtime.GC()
			fmt.Println("the mistake comes now")
			fmt.Println("still readable:", kept[0])
		}}
		if p.says = []string{"the mistake comes now", "fault"}; faultsSpeak {
			p.says = []string{p.says[0], says, "copy it", "kept_test.go", "fault"}
		}
		programs = append(programs, p)
	}
	const view, ended = "use of a view or record after", "use of an arena's memory after its end"

	add("Bytes.View", view, func(t *testing.T) { filledMap(t).View(theKey, func(value []byte) { kept = value }) })
	add("Bytes.Update", view, func(t *testing.T) { _ = filledMap(t).Update(theKey, keepAndChange) })
	add("Bytes.All", view, func(t *testing.T) {
		for key := range filledMap(t).All() {
			kept = key
		}
	})
	add("Bytes.GetMany", view, func(t *testing.T) {
		filledMap(t).GetMany([][]byte{theKey}, func(_ int, value []byte) { kept = value })
	})
	add("Map.View", view, func(*testing.T) {
		m := offmap.New[int, [3]byte](offmap.Options{})
		_ = m.Set(1, [3]byte{})
		m.View(1, func(value *[3]byte) { kept = value[:] })
	})
	add("Cache.Update", view, func(*testing.T) { _ = filledCache().Update(theKey, keepAndChange) })
	add("Cache.GetMany", view, func(*testing.T) {
		filledCache().GetMany([][]byte{theKey}, func(_ int, value []byte) { kept = value })
	})
	add("Cache.All", view, func(*testing.T) {
		for _, value := range filledCache().All() {
			kept = value
		}
	})
	add("Buffer.All", view, func(*testing.T) {
		b, _ := records.NewBuffer(records.Options{})
		_ = b.Append(theValue)
		for record := range b.All() {
			kept = record
		}
	})
	add("Sorted", view, func(t *testing.T) {
		s, _ := records.NewSorter(records.Options{}, records.Order{})
		_ = s.Append(theValue)
		for record := range s.Sorted(t.Context()) {
			kept = record
		}
	})
	add("Reset", ended, func(*testing.T) {
		var a arena.Arena
		kept = a.Alloc(1)
		a.Reset()
	})
	add("string in a value", ended, func(*testing.T) {
		var a arena.Arena
		u := arena.New[user](&a)
		u.name = "ann"
		a.Reset()
		kept = unsafe.Slice(unsafe.StringData(u.name), len(u.name))
	})
	add("Concurrent", ended, func(*testing.T) {
		var c arena.Concurrent
		kept = c.Alloc(1)
		c.Reset()
	})
	add("Put", ended, func(*testing.T) { globalArenas.Do(func(a *arena.Arena) { kept = a.Alloc(1) }) })
	add("compat", ended, func(*testing.T) {
		a := goarena.NewArena(64, 0)
		kept = a.AllocBytes(1)
		a.Reset()
	})
	add("request", ended, func(t *testing.T) {
		httpmem.NewWithUnsafeReuse(arena.Options{}).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			kept = httpmem.FromContext(r.Context()).CloneBytes(theValue)
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	})
	return append(programs, wrongProgram{name: "kept/nothing", main: true, needs: true, passes: true, run: useViewsRightly})
}

// useViewsRightly checks that the checks change no result, also once fences are lifted.
func useViewsRightly(t *testing.T) {
	m := filledMap(t)
	expect := func(want string) {
		t.Helper()
		if got, _ := m.Get(nil, theKey); string(got) != want {
			t.Errorf("the value is %q, want %q", got, want)
		}
	}
	m.View(theKey, func(value []byte) { value[0] = 'V' })
	expect("Value")
	for _, value := range m.All() {
		value[1] = 'A'
	}
	expect("VAlue")
	_ = m.Update(theKey, func(value []byte, _ bool) ([]byte, bool) { return value[1:], true })
	expect("Alue")
	m.View(theKey, func(value []byte) {
		value[0] = 'x'
		_ = m.Set(theKey, []byte("next"))
	})
	expect("next")

	var a arena.Arena
	for i := range 5000 {
		if b := a.CloneBytes(theValue); !bytes.Equal(b, theValue) {
			t.Fatalf("the arena gave %q", b)
		}
		if a.Reset(); i%500 == 0 {
			runtime.GC()
		}
	}
}
