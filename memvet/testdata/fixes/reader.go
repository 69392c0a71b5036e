package fixes

import (
	"bytes"
	"io"

	"github.com/memyard/memyard/malloc"
)

func reader(h *malloc.Heap) io.ReadCloser {
	b := h.Alloc(8)
	defer h.Free(b)
	return io.NopCloser(bytes.NewReader(b)) // want "returned past the deferred Free"
}
