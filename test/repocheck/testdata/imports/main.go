// This program is built with a second file that imports every library package.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"reflect"
	"runtime"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
)

func main() {
	flags, routes := 0, 0
	flag.VisitAll(func(*flag.Flag) { flags++ })
	if !reflect.ValueOf(http.DefaultServeMux).Elem().IsZero() {
		routes++
	}
	fmt.Printf("goroutines %d, mapped %d, allocators %d, flags %d, routes %d\n",
		runtime.NumGoroutine(), vmem.Reserved(), len(registry.Owners()), flags, routes)
}
