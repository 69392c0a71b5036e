package intern

import (
	"bytes"
	"reflect"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// build makes a new part from p's content.
func (w *walker) build(p *part) uintptr {
	var built unsafe.Pointer
	switch l, content := p.layout, w.contentOf(p); {
	case p.kind == mapPart:
		built = w.buildMap(p)
	case p.isStamped:
		start := newTouched(stampedType(p.via.Type), 1)
		built = unsafe.Add(start, stampSize)
		*(*stamp)(start) = stampFor(built, w.table.number)
		xunsafe.CopyValues(l.Type, built, content, p.count)
	case !l.HasPointers: // the runtime aligns these by their size
		built = cloneExactly(xunsafe.BytesOf(content, p.size()))
	default:
		built = newTouched(l.Type, p.count)
		xunsafe.CopyValues(l.Type, built, content, p.count)
	}
	return w.hold(built)
}

func newTouched(t reflect.Type, count int) unsafe.Pointer {
	fresh := xunsafe.NewValues(t, count)
	touch(fresh, t.Size()*uintptr(count))
	return fresh
}

// touch writes to each page of new memory, which the collector's write barrier or a lock would read
// first. A fresh page then faults twice, and the second fault interrupts the other cores.
func touch(fresh unsafe.Pointer, size uintptr) {
	const leastPageSize = 4096
	for offset := uintptr(0); offset < size; offset += leastPageSize - (uintptr(fresh)+offset)%leastPageSize {
		*(*byte)(unsafe.Add(fresh, offset)) = 0
	}
}

func (w *walker) buildMap(p *part) unsafe.Pointer {
	if built := w.buildMapInOneBlock(p); built != nil {
		return built
	}
	l := p.layout
	m := reflect.MakeMapWithSize(l.Type, p.count)
	for i := range uintptr(p.count) {
		key := w.at(p.content + i*equal.Stride(l))
		m.SetMapIndex(reflect.NewAt(l.Key.Type, key).Elem(), reflect.NewAt(l.Elem.Type, unsafe.Add(key, equal.ElemOffset(l))).Elem())
	}
	return m.UnsafePointer()
}

// buildMapInOneBlock returns nil if it cannot. A clone's maps may grow, and would then waste most of the block.
func (w *walker) buildMapInOneBlock(p *part) unsafe.Pointer {
	l := p.layout
	if l.Table == nil || w.isCloning {
		return nil
	}
	blockType := l.Table.BlockType(p.count)
	if blockType == nil {
		return nil
	}
	words := int(blockType.Size()+7) / 8
	w.block, w.hashes = slices.Grow(w.block[:0], words)[:words], slices.Grow(w.hashes[:0], p.count)[:p.count]
	clear(w.block)
	block, keys := unsafe.Pointer(&w.block[0]), xunsafe.Row{Start: uintptr(w.at(p.content)), Stride: equal.Stride(l)}
	elems := xunsafe.Row{Start: keys.Start + equal.ElemOffset(l), Stride: keys.Stride}
	if !l.Table.Build(block, &xunsafe.Entries{Keys: keys, Elems: elems, Hashes: w.hashes}) {
		return nil
	}
	built := newTouched(blockType, 1)
	xunsafe.MoveBlock(block, built)
	xunsafe.CopyValues(blockType, built, block, 1)
	return built
}

// cloneExactly is bytes.Clone, which would round a few bytes up to 8 or 16.
func cloneExactly(b []byte) unsafe.Pointer {
	if len(b) >= 16 {
		return unsafe.Pointer(&bytes.Clone(b)[0])
	}
	clone := make([]byte, len(b))
	copy(clone, b)
	return unsafe.Pointer(&clone[0])
}
