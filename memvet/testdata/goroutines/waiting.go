package goroutines

import (
	"encoding/json"
	"io"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/malloc"
)

// All of this is correct.

func loopOfReceives(n int, sum func([]byte) int) (total int) {
	b := malloc.Alloc(8 * n)
	defer malloc.Free(b)
	results := make(chan int)
	for i := range n {
		go func() { results <- sum(b[8*i:][:8]) }()
	}
	for range n {
		total += <-results
	}
	return total
}

func loopOverChannels(a *arena.Arena, done []chan bool, start func(*arena.Arena)) {
	go func() { work(a); close(done[0]) }()
	for _, ch := range done {
		<-ch
	}
	a.Alloc(1)
}

func throughAPipe(w io.Writer) error {
	b := malloc.Alloc(8)
	defer malloc.Free(b)
	pr, pw := io.Pipe()
	go func() {
		_, err := pw.Write(b)
		pw.CloseWithError(err)
	}()
	_, err := io.Copy(w, pr)
	return err
}

func decodedFromAPipe(v any) error {
	b := malloc.Alloc(8)
	defer malloc.Free(b)
	pr, pw := io.Pipe()
	decoder := json.NewDecoder(pr)
	go pw.Write(b)
	return decoder.Decode(v)
}
