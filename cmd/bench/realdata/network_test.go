package realdata

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gaissmai/bart"
	"github.com/go-chi/chi/v5"
	"github.com/miekg/dns"
	"github.com/yl2chen/cidranger"

	"github.com/memyard/memyard/cmd/bench/measure"
)

func TestCidranger(t *testing.T) {
	library[cidranger.Ranger]{
		build: func() cidranger.Ranger { return NewRanger(300) },
		ask: func(ranger cidranger.Ranger) string {
			var answer strings.Builder
			for _, address := range Addresses(400)[280:] {
				fmt.Fprintln(&answer, must(ranger.Contains(address.AsSlice())))
				for _, entry := range must(ranger.ContainingNetworks(address.AsSlice())) {
					network := entry.Network()
					fmt.Fprintln(&answer, &network)
				}
			}
			return answer.String()
		},
		answerHas: ".0/24",
	}.check(t)
}

func TestBart(t *testing.T) {
	library[*bart.Table[int]]{
		build: func() *bart.Table[int] { return NewRoutes(1000) },
		ask: func(routes *bart.Table[int]) string {
			var answer strings.Builder
			for _, address := range Addresses(1100)[900:] {
				number, ok := routes.Lookup(address)
				fmt.Fprintln(&answer, number, ok)
			}
			fmt.Fprintln(&answer, routes.Clone().Size())
			return answer.String()
		},
		answerHas: "999 true",
	}.check(t)
}

func TestChiRouter(t *testing.T) {
	library[*chi.Mux]{
		build: func() *chi.Mux {
			router := chi.NewRouter()
			for _, word := range words(20) {
				router.Get("/"+word+"/{id:[0-9]+}", func(w http.ResponseWriter, r *http.Request) {
					must(io.WriteString(w, word+" "+chi.URLParam(r, "id")))
				})
			}
			return router
		},
		ask: func(router *chi.Mux) string {
			var answer strings.Builder
			for _, path := range []string{"/birch8/42", "/birch8/x"} {
				response := httptest.NewRecorder()
				router.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
				fmt.Fprintln(&answer, response.Code, response.Body)
			}
			return answer.String()
		},
		answerHas:           "200 birch8 42\n404",
		mostOrdinaryPercent: 100,
		saveRefusal:         "http.HandlerFunc",
	}.check(t)
}

func TestDNSZone(t *testing.T) {
	library[[]dns.RR]{
		build: func() (records []dns.RR) {
			zone := dns.NewZoneParser(strings.NewReader(forWords(10, "%[1]s 60 A 192.0.2.1\n%[1]s 60 MX 5 mail\n%[1]s 60 TXT tree\n")), "shop.example.", "")
			for record, ok := zone.Next(); ok; record, ok = zone.Next() {
				records = append(records, record)
			}
			measure.Must(zone.Err())
			return records
		},
		ask: func(records []dns.RR) string {
			reply := dns.Msg{Answer: records, Compress: true}
			return fmt.Sprintf("%q %v %v", must(reply.Pack()), records, dns.IsDuplicate(records[0], dns.Copy(records[0])))
		},
		answerHas: "birch8.shop.example.\t60\tIN\tMX\t5 mail.shop.example.",
	}.check(t)
}
