package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
)

// client serves handler on the loopback interface, and returns a function that calls it.
func client(handler http.HandlerFunc) func(query, body string) {
	server := httptest.NewServer(handler)
	return func(query, body string) {
		response, err := server.Client().Post(server.URL+"?"+query, "application/json", strings.NewReader(body))
		check(err)
		_, err = io.Copy(io.Discard, response.Body)
		check(err)
		check(response.Body.Close())
	}
}

type product struct {
	Name    string
	Tags    []string
	Similar *product
}

func loadCatalogue(n int) map[int]*product {
	products := map[int]*product{}
	for i := range n {
		id := strconv.Itoa(i)
		products[i] = &product{"product number " + id, []string{"colour of product " + id, "size of product " + id}, products[i/2]}
	}
	return products
}

type offer struct {
	Product *product
	Label   string
	Next    *offer
}

func offersFor(p *product) (offers *offer) {
	for range 1000 {
		offers = &offer{p, p.Name + " on offer", offers}
	}
	return offers
}

// catalogueService answers requests from a large catalogue that never changes.
func catalogueService() func(int) {
	const n = 600_000
	products := loadCatalogue(n)
	call := client(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.URL.RawQuery)
		fmt.Fprintln(w, offersFor(products[id]).Label)
	})
	return func(int) { call(strconv.Itoa(rand.N(n)), "") }
}

func handleOrder(w http.ResponseWriter, r *http.Request) {
	var order []map[string]any
	check(json.NewDecoder(r.Body).Decode(&order))
	check(json.NewEncoder(w).Encode(len(order)))
}

// jsonService holds nothing, and decodes a document for each request.
func jsonService() func(int) {
	body := "[" + strings.Repeat(`{"sku": "A-1234", "count": 3, "options": ["gift", "express"]},`, 200) + "{}]"
	call := client(handleOrder)
	return func(int) { call("", body) }
}

// checksums hardly allocates.
func checksums() func(int) {
	block := make([]byte, 1<<20)
	return func(int) {
		sum := sha256.Sum256(block)
		copy(block, sum[:])
	}
}

type row struct{ Key, Value string }

func readRows(n int) (rows []*row) {
	for range n {
		key := strconv.FormatUint(rand.Uint64(), 16)
		rows = append(rows, &row{key, "the value of the key " + key})
	}
	return rows
}

func sortedBatch() []*row {
	rows := readRows(800_000)
	slices.SortFunc(rows, func(a, b *row) int { return strings.Compare(a.Key, b.Key) })
	return rows
}

// sorter reads and sorts one batch after another.
func sorter() func(int) {
	var batches [1][]*row
	return func(int) { batches[0] = sortedBatch() }
}

type session struct{ User, Token string }

var sessions = map[int]*session{}

func logIn(http.ResponseWriter, *http.Request) {
	for range 5000 {
		id := rand.N(1_000_000)
		sessions[id] = &session{"the user with number " + strconv.Itoa(id), "a token for number " + strconv.Itoa(rand.Int())}
	}
}

// sessionService keeps a large map that requests change.
func sessionService() func(int) {
	call := client(logIn)
	return func(int) { call("", "") }
}
