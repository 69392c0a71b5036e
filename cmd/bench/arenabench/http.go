package arenabench

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/valyala/bytebufferpool"

	"github.com/memyard/memyard/adapt/httpmem"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/requests"
)

var bodyPool bytebufferpool.Pool

func httpHandler(side string) http.Handler {
	read := func(r *http.Request, body []byte) []byte {
		_, err := io.ReadFull(r.Body, body)
		measure.Must(err)
		return body
	}
	withArena := func(m *httpmem.Middleware, handle requests.ArenaHandler) http.Handler {
		return m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a := httpmem.FromContext(r.Context())
			measure.Must(handle(a, read(r, a.Alloc(int(r.ContentLength))), w))
		}))
	}
	withPooledBody := func(handle requests.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := bodyPool.Get()
			defer bodyPool.Put(body)
			body.B = slices.Grow(body.B, int(r.ContentLength))[:r.ContentLength]
			measure.Must(handle(read(r, body.B), w))
		})
	}
	switch side {
	case reused:
		return withArena(httpmem.NewWithUnsafeReuse(arena.Options{}), requests.InArena)
	case notReused:
		return withArena(httpmem.New(arena.Options{}), requests.InArena)
	case carefulGo:
		return withPooledBody(requests.CarefulOnGoHeap)
	case pooled:
		return withPooledBody(withPools)
	default:
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			measure.Must(requests.OnGoHeap(read(r, make([]byte, r.ContentLength)), w))
		})
	}
}

// overLoopback serves h and returns a Handler that is its client.
func overLoopback(h http.Handler) (client requests.Handler, stop func()) {
	server := httptest.NewServer(h)
	transport := &http.Transport{MaxIdleConnsPerHost: requests.Workers}
	return func(body []byte, out io.Writer) error {
		request, err := http.NewRequest(http.MethodPost, server.URL, bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		summary, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		_, err = out.Write(summary)
		return err
	}, server.Close
}
