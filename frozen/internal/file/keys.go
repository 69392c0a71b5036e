package file

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// changedKeys are what Load will make of the keys of one map that it does not give back as they were.
type changedKeys map[any]bool

// checkKey refuses a key that would be loaded as another of the map m, and returns changed with it.
func (w *writer) checkKey(m savedObject, key unsafe.Pointer, changed changedKeys) changedKeys {
	l := m.layout
	loaded := w.asLoaded(l.Key, key)
	if loaded.Equal(reflect.NewAt(l.Key.Type, key).Elem()) {
		return changed
	}
	if changed[loaded.Interface()] || l.MapAt(m.src).MapIndex(loaded).IsValid() {
		layout.Refuse(l.Path, "has keys that are equal once they are loaded. They differ only in what is dropped, in the state of a lock, "+
			"or in the address of a value of size zero. Give them a field that tells them apart")
	}
	if changed == nil {
		changed = changedKeys{}
	}
	changed[loaded.Interface()] = true
	return changed
}

// asLoaded returns a value without what a file loses. Its pointers stand for those to the loaded targets.
func (w *writer) asLoaded(l *layout.Layout, value unsafe.Pointer) reflect.Value {
	loaded := reflect.New(l.Type)
	w.copyStored(l, loaded.UnsafePointer(), value)
	return loaded.Elem()
}

func (w *writer) copyStored(l *layout.Layout, dst, src unsafe.Pointer) {
	for i := range l.Ops {
		o := &l.Ops[i]
		switch to, from := reflect.NewAt(o.Type, o.At(dst)).Elem(), reflect.NewAt(o.Type, o.At(src)).Elem(); {
		case o.IsLoadedAsZero(), from.IsZero():
		case o.Kind == layout.Array:
			for j := range uintptr(o.Count) {
				w.copyStored(o.Elem, unsafe.Add(o.At(dst), j*o.Elem.Size), unsafe.Add(o.At(src), j*o.Elem.Size))
			}
		case o.Kind == layout.Pointer && o.Type.Elem().Size() == 0 && w.singleton(o, o.Name, from.UnsafePointer()) == nil:
			*(*unsafe.Pointer)(o.At(dst)) = image.Nothing()
		case o.Kind != layout.Interface:
			to.Set(from)
		default:
			switch d, box := w.g.Types.At(w.g.Schema, o, o.At(src)), (*xunsafe.Interface)(o.At(src)); {
			case d.IsDropped:
			case d.Layout == nil || o.Reason != "":
				to.Set(from)
			case d.IsDirect:
				to.Set(w.asLoaded(d.Layout, unsafe.Pointer(&box.Data)))
			default:
				to.Set(w.asLoaded(d.Layout, box.Data))
			}
		}
	}
}
