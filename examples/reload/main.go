// Reload serves products from a JSON file without the collector ever marking them, and
// swaps in the file's new contents whenever it changes.
//
//	reload [-addr localhost:8080] products.json
//
// The file is an object from SKU to product, as examples/reload/products.json is.
// GET /products/SKU answers with one product.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/frozen"
)

// A Product is an ordinary struct. Nothing in it is for frozen's sake.
type Product struct {
	Title      string            `json:"title"`
	Price      int               `json:"price"`
	Tags       []string          `json:"tags,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// A catalogue is one version of the file.
type catalogue struct {
	Modified time.Time
	Products map[string]*Product
}

type service struct {
	path    string
	current atomic.Pointer[catalogue]
}

// refresh swaps in the file's contents if they have changed. Requests that still use
// the old version keep it alive, and the collector frees it after the last of them.
func (s *service) refresh() error {
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if c := s.current.Load(); c != nil && c.Modified.Equal(info.ModTime()) {
		return nil
	}
	c := &catalogue{Modified: info.ModTime()}
	text, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	const byteOrderMark = "\ufeff" // which some editors write
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte(byteOrderMark)), &c.Products); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	if c, err = frozen.Copy(c, frozen.Options{Name: "catalogue"}); err != nil {
		return err
	}
	s.current.Store(c)
	log.Printf("serving %d products", len(c.Products))
	return nil
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{sku}", func(w http.ResponseWriter, r *http.Request) {
		product := s.current.Load().Products[r.PathValue("sku")]
		if product == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(product) // the client has gone
	})
	return mux
}

func main() {
	addr := flag.String("addr", "localhost:8080", "where to listen")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: reload [-addr localhost:8080] products.json")
	}
	s := &service{path: flag.Arg(0)}
	if err := s.refresh(); err != nil {
		log.Fatal(err)
	}
	go func() {
		for range time.Tick(time.Second) {
			if err := s.refresh(); err != nil {
				log.Print("keeping the old version: ", err)
			}
		}
	}()
	server := &http.Server{Addr: *addr, Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
