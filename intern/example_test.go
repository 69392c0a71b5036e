package intern_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/memyard/memyard/intern"
)

type Server struct {
	Name string
	Rack *Rack
}

type Rack struct {
	Zone string
	Tags []string
}

func decode(text string) (s *Server) {
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		log.Fatal(err)
	}
	return s
}

func ExampleValue() {
	table := intern.NewTable(intern.Options{})
	a := intern.Value(table, decode(`{"Name": "a", "Rack": {"Zone": "west", "Tags": ["ssd"]}}`))
	b := intern.Value(table, decode(`{"Name": "b", "Rack": {"Zone": "west", "Tags": ["ssd"]}}`))
	fmt.Println(a.Name, b.Name, a.Rack == b.Rack)
	// Output: a b true
}

func ExampleTable_Transform() {
	// This is what client-go's informers and controller-runtime's cache take.
	var transform func(any) (any, error) = intern.NewTable(intern.Options{}).Transform //nolint:staticcheck // the type is the point

	object, err := transform(decode(`{"Name": "a"}`))
	fmt.Println(object.(*Server).Name, err)
	// Output: a <nil>
}

func ExampleClone() {
	shared := intern.Value(intern.NewTable(intern.Options{}), decode(`{"Name": "a", "Rack": {"Zone": "west"}}`))

	moved := intern.Clone(shared)
	moved.Rack.Zone = "east"
	fmt.Println(shared.Rack.Zone, moved.Rack.Zone)
	// Output: west east
}
