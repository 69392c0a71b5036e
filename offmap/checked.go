package offmap

import (
	"bytes"
	"unsafe"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/owner/registry"
)

// Where every block is checked, a view is a copy that faults once its time is over.

func (m *memory) isChecked() bool {
	return m.guardEvery == 1 || m.guardEvery == 0 && registry.ChecksAllByDefault()
}

func (m *memory) view(b []byte) sampler.View { return sampler.Of(m.pool.Account()).View(b) }

// lendChecked calls use with a view of value, and then carries what use wrote to the
// entry. Since use may have moved, replaced or removed that, it asks find for it again.
func (m *memory) lendChecked(value []byte, find func() []byte, use func([]byte)) {
	view, before := m.view(value), bytes.Clone(value)
	defer view.End()
	if unsafe.SliceData(view.Bytes) != unsafe.SliceData(value) {
		defer func() {
			if !bytes.Equal(view.Bytes, before) {
				if stored := find(); bytes.Equal(stored, before) {
					copy(stored, view.Bytes)
				}
			}
		}()
	}
	use(view.Bytes)
}

func (m *Bytes) viewChecked(key, value []byte, use func([]byte)) {
	ownKey := bytes.Clone(key)
	m.memory.lendChecked(value, func() (stored []byte) {
		if m.current.isOpen() {
			_, stored = m.store.find(m.hasher.Bytes(ownKey), ownKey)
		}
		return stored
	}, use)
}

func (m *Bytes) yieldChecked(l hashtable.Link, yield func(key, value []byte) bool) (more bool) {
	key, value := m.store.entry(l)
	keyView := m.memory.view(key)
	defer keyView.End()
	m.viewChecked(key, value, func(value []byte) { more = yield(keyView.Bytes, value) })
	return more
}

// changeChecked returns the caller's own copy of what change returned, which may be the view.
func (m *Bytes) changeChecked(old []byte, change func([]byte, bool) ([]byte, bool)) (updated []byte, keep bool) {
	m.memory.lendChecked(old, func() []byte { return old }, func(view []byte) {
		updated, keep = change(view, true)
		updated = bytes.Clone(updated)
	})
	return updated, keep
}

func (m *Map[K, V]) viewChecked(key K, value *V, use func(*V)) {
	m.memory.lendChecked(bytesOf(value), func() []byte {
		if m.current.isOpen() {
			if _, p := m.find(key); p != nil {
				return bytesOf(&p.value)
			}
		}
		return nil
	}, func(view []byte) { use((*V)(unsafe.Pointer(unsafe.SliceData(view)))) })
}
