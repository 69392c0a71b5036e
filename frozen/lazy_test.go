package frozen

import (
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"
)

// A lazyMessage decodes its field as the protobuf library does: each of several readers may
// try to store it, and the first wins.
type lazyMessage struct {
	brand                 *brand
	XXX_sizecache         int32   //nolint:revive // the library's name
	XXX_lazyUnmarshalInfo *string //nolint:revive // the library's name
}

func (m *lazyMessage) ProtoReflect() *lazyMessage { return m }

func (m *lazyMessage) Range(func() bool) {
	atomic.CompareAndSwapPointer((*unsafe.Pointer)(unsafe.Pointer(&m.brand)), nil, unsafe.Pointer(&brand{*m.XXX_lazyUnmarshalInfo}))
}

// This is mostly for the race detector.
func TestCopyBesideAReaderOfLazyFields(t *testing.T) {
	for range 20 {
		original := []lazyMessage{{XXX_lazyUnmarshalInfo: new("a")}, {XXX_lazyUnmarshalInfo: new("b")}}
		var reader sync.WaitGroup
		reader.Go(func() { original[1].Range(nil) })
		copied := mustCopy(t, original, Options{Writable: true})
		reader.Wait()
		if want := []lazyMessage{{brand: &brand{"a"}}, {brand: &brand{"b"}}}; !equal(copied, want) {
			t.Fatalf("got %v", copied)
		}
	}
}
