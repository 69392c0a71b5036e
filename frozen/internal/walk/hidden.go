package walk

import (
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file is for the types that hide their references: weak pointers, sync.Maps and containers
// that are built on unsafe.Pointer.

// refuseHiddenKeys fails if such a container, which is kept, would be asked for the copies of its keys.
func (g *Graph) refuseHiddenKeys() {
	for _, o := range g.hidingKeys {
		layouts := g.Schema.ByID()
		for id, pointers := range g.peers {
			if pointers > 0 && layout.TypeName(layouts[id].Type) == o.HiddenKey {
				layout.Refuse(o.Path, "is an unsafe.Pointer, behind which its container has pointers to "+o.HiddenKey+
					". They cannot follow the others to their copies. Add the rule "+layout.Keep.For(o.HiddenKey))
			}
		}
	}
}

// weakHandle returns the word of a weak pointer to the copy of the target, if that is copied.
func (c *copier) weakHandle(o *layout.Op, p unsafe.Pointer) unsafe.Pointer {
	if target := weakTargetAt(p); target != nil {
		if r := c.regionAt(o.Elem, target, uintptr(o.Count)*o.Elem.Size); r != nil {
			if copied := c.copyRegion(o, r, target); copied.In == image.Ordinary {
				// Until the strong pointers to it have been made, nothing else has it.
				c.Later(func() { runtime.KeepAlive(copied.At) })
				handle := weak.Make((*byte)(copied.At))
				return *(*unsafe.Pointer)(unsafe.Pointer(&handle))
			}
		}
	}
	return *(*unsafe.Pointer)(p)
}

// noteSyncMaps lets the copies of sync.Maps find the entries that the scan read from the originals.
func (c *copier) noteSyncMaps(l *layout.Layout, dst, src unsafe.Pointer, count int) {
	for at := uintptr(0); len(c.g.syncMaps) > 0 && at < uintptr(count)*l.Size; at += l.Size {
		for i := range l.Ops {
			o := &l.Ops[i]
			to, from := o.At(unsafe.Add(dst, at)), o.At(unsafe.Add(src, at))
			if o.Kind == layout.Array && o.Elem.HasSyncMap {
				c.noteSyncMaps(o.Elem, to, from, o.Count)
			} else if entries := c.g.syncMaps[from]; o.Kind == layout.SyncMap && entries != nil {
				c.g.syncMaps[to] = entries
			}
		}
	}
}

// redirectSyncMap empties the copy, and stores the copies of the entries once they can be hashed.
func (c *copier) redirectSyncMap(o *layout.Op, p unsafe.Pointer) {
	clear(xunsafe.BytesOf(p, o.Type.Size()))
	if entries := c.g.syncMaps[p]; entries != nil {
		copies := make([]any, len(entries))
		for i := range copies {
			c.inKey = i%2 == 0
			c.fill(o.Elem, image.Ref{At: unsafe.Pointer(&copies[i]), In: image.Ordinary}, unsafe.Pointer(&entries[i]), 1)
		}
		c.Later(func() {
			for i := 0; i < len(copies); i += 2 {
				(*sync.Map)(p).Store(copies[i], copies[i+1])
			}
		})
	}
}

// scanSyncMap reads the map through its API, once, so that both walks see the same entries.
func (g *Graph) scanSyncMap(o *layout.Op, p unsafe.Pointer) {
	entries, ok := g.syncMaps[p]
	if !ok {
		if isUnused(p) {
			return
		}
		for key, value := range (*sync.Map)(p).Range {
			entries = append(entries, key, value)
		}
		if len(entries) == 0 {
			return
		}
		if g.syncMaps == nil {
			g.syncMaps = map[unsafe.Pointer][]any{}
		}
		g.syncMaps[p] = entries
	}
	for i := range entries {
		g.inKey = i%2 == 0
		g.scanValue(o.Elem, unsafe.Pointer(&entries[i]))
	}
}

// isUnused reports whether a sync.Map is still zero. Range would store into it, and it may lie in an
// interface's box: in read-only memory, or in the zeros that the runtime shares among all such boxes.
func isUnused(syncMap unsafe.Pointer) bool {
	for at := uintptr(0); at < unsafe.Sizeof(sync.Map{}); at += xunsafe.WordSize {
		if xunsafe.Peek(uintptr(syncMap)+at) != 0 {
			return false
		}
	}
	return true
}

// A weakTarget is what a weak pointer led to during the scan.
type weakTarget struct {
	op     *layout.Op
	target unsafe.Pointer
}

func weakTargetAt(p unsafe.Pointer) unsafe.Pointer {
	return unsafe.Pointer((*weak.Pointer[byte])(p).Value())
}

func (g *Graph) noteWeak(o *layout.Op, p unsafe.Pointer) {
	if target := weakTargetAt(p); target != nil && o.Count > 0 && o.Elem.Size > 0 {
		g.weaks = append(g.weaks, weakTarget{o, target})
	}
}

// followWeakPointers gives a region to each target that is copied, so that the weak pointer
// can follow it. The runtime needs such a target to be an object of its own.
func (g *Graph) followWeakPointers() {
	for _, w := range g.weaks {
		l, size := w.op.Elem, uintptr(w.op.Count)*w.op.Elem.Size
		if k := g.keyOf(l, w.target, size); g.isAllCovered(k, size) {
			g.log.add(newRef(k, size, l, false))
			if g.cover(g.sheetAt(k), k, size); g.placement != nil {
				g.placement.Exclude(l, "a weak pointer leads to it")
			}
		}
	}
}
