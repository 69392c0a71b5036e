// Package inline makes each call that relies on xunsafe.Inline, as a user would.
package inline

import (
	"github.com/memyard/memyard/arena"
	goarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/slotmap"
)

type handle = slotmap.Handle[int]

func NewPlain(a *arena.Arena) *int                  { return arena.New[int](a) }
func NewLinked(a *arena.Arena) *string              { return arena.New[string](a) }
func MakeSlice(a *arena.Arena, n int) []string      { return arena.MakeSlice[string](a, n, n) }
func Append(a *arena.Arena, s []int) []int          { return arena.Append(a, s, 1) }
func AllocUninit(a *arena.Arena, n int) []byte      { return a.AllocUninit(n) }
func CloneToString(a *arena.Arena, b []byte) string { return a.CloneToString(b) }
func Alloc(c *arena.Concurrent, n int) []byte       { return c.Alloc(n) }
func CompatNew(a *goarena.Arena) *int               { return goarena.New[int](a) }
func SlotNew(m *slotmap.Map[int]) (handle, *int)    { return m.New() }
func SlotGet(m *slotmap.Map[int], h handle) *int    { return m.Get(h) }
func SlotFree(m *slotmap.Map[int], h handle) bool   { return m.Free(h) }
