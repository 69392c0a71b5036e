package catalogue

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/internal/child"
	"github.com/memyard/memyard/cmd/internal/workload"
)

// Names of the figures of serving.
const (
	PerRequest = "time for each request" // the inverse of throughput
	P50        = "p50"
	P99        = "p99"
)

// ServeWorkload returns the job of serving a catalogue, of 500,000 products when full.
// The program must hand its arguments to [RunClient] if the first is [ClientCommand].
func ServeWorkload() workload.Workload {
	return serving([2]int{150_000, 500_000}, [2]int{24_000, 120_000})
}

func serving(products, requests [2]int) workload.Workload {
	variant := func(name, packages string) workload.Variant {
		return workload.Variant{Name: name, Packages: packages, Run: func(r *workload.Run) error {
			return serve(r, name, r.Size(products[0], products[1]), r.Size(requests[0], requests[1]))
		}}
	}
	return workload.Workload{
		Name:     "serve",
		Summary:  "answer JSON requests for products through net/http: as they are, and after frozen.Copy",
		Variants: []workload.Variant{variant(Plain, ""), variant(Frozen, "frozen")},
	}
}

// ServeHTTP answers a list of SKUs with their products.
func (c Catalogue) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var skus []string
	if err := json.NewDecoder(request.Body).Decode(&skus); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	products := make([]*Product, len(skus))
	for i, sku := range skus {
		products[i] = c[sku]
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(products) // the client notices
}

func serve(r *workload.Run, variant string, products, requests int) error {
	r.Pause()
	gogc := debug.SetGCPercent(100) // a lower one would only prolong the set-up
	c, err := prepare(r, variant, products)
	debug.SetGCPercent(gogc)
	if err != nil {
		return err
	}
	debug.FreeOSMemory()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: c, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // which ends with an error at Close
	r.Progress(1, 3)

	client := child.Process[clientOutcome]{
		Args: []string{ClientCommand, listener.Addr().String(), strconv.Itoa(products), strconv.Itoa(requests)},
		Env:  []string{"GOGC=400"}, // whatever the server's is
	}
	r.Resume()
	seen, _, err := client.Run(context.Background())
	r.Finish()
	if err != nil {
		return fmt.Errorf("the client: %w", err)
	}
	r.Figure(PerRequest, seen.Took.Seconds()*1e6/float64(requests), "µs")
	r.Figure(P50, seen.P50.Seconds()*1e3, "ms")
	r.Figure(P99, seen.P99.Seconds()*1e3, "ms")
	r.Result("checksum", seen.Checksum)
	return nil
}
