// Record runs a small program under load and writes its profiles. In the folder above:
//
//	go build -trimpath -o record.exe ./record
//	for p in catalogue json quiet sorter sessions; do ./record.exe $p; done; rm record.exe
package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/google/pprof/profile"
)

const duration = 3 * time.Second

// Each program sets itself up, and returns one unit of its work.
var programs = map[string]func() (work func(i int)){
	"catalogue": catalogueService, "json": jsonService, "quiet": checksums, "sorter": sorter, "sessions": sessionService,
}

func main() {
	name := os.Args[1]
	work := programs[name]()
	cpu, delta := httptest.NewRecorder(), httptest.NewRecorder()
	done := make(chan struct{})
	go func() {
		defer close(done)
		httppprof.Handler("allocs").ServeHTTP(delta, httptest.NewRequest("GET", "/?seconds=2", nil))
	}()
	check(pprof.StartCPUProfile(cpu))
	for i, start := 0, time.Now(); time.Since(start) < duration; i++ {
		work(i)
	}
	pprof.StopCPUProfile()
	<-done

	save(name+".cpu.pprof", cpu)
	save(name+".heap.pprof", fetch("heap"))
	if name == "json" {
		save(name+".allocs.pprof", fetch("allocs"))
		save(name+".delta.pprof", delta)
	}
	runtime.KeepAlive(work)
}

func fetch(kind string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	httppprof.Handler(kind).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/?gc=1", nil))
	return response
}

// save writes a profile without the paths of this machine's binaries.
func save(file string, response *httptest.ResponseRecorder) {
	p, err := profile.Parse(response.Body)
	check(err)
	for _, m := range p.Mapping {
		m.File = "program"
	}
	f, err := os.Create(file)
	check(err)
	check(p.Write(f))
	check(f.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
