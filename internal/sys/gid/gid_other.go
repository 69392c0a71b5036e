//go:build !(amd64 || arm64 || 386) || purego

package gid

import (
	"bytes"
	"runtime"
	"sync"
)

type header [32]byte

// headers spares an allocation, since runtime.Stack makes its argument escape.
var headers = sync.Pool{New: func() any { return new(header) }}

// Current returns the ID of the calling goroutine. It reads the first line of a stack
// trace, "goroutine 7 [running]:", which takes microseconds. If a Go release words
// that line differently, it returns Unknown.
func Current() (id ID) {
	h, _ := headers.Get().(*header)
	defer headers.Put(h)
	for _, c := range bytes.TrimPrefix(h[:runtime.Stack(h[:], false)], []byte("goroutine ")) {
		if c < '0' || c > '9' {
			break
		}
		id = 10*id + ID(c-'0')
	}
	return id
}
