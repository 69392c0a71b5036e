//go:build !libraries

package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
	"github.com/yl2chen/cidranger"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/bench/realdata"
	"github.com/memyard/memyard/frozen"
)

var subjects = []subject{
	{name: "JSON", measure: trees.frozenWith(frozen.Options{})},
	{name: "structpb", measure: messages.frozenWith(frozen.Options{Writable: true})},
	{name: "structpb-merged", measure: messages.frozenWith(frozen.Options{Writable: true, MergePointers: true})},
	{name: "cidranger", measure: ranger.frozenWith(frozen.Options{})},
	{name: "bart", measure: routes.frozenWith(frozen.Options{})},
}

const questions = 100_000

// decodeJSON keeps numbers as their text, as OPA does with its data.
func decodeJSON(text []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	measure.Must(decoder.Decode(&tree))
	return tree
}

// A step is a key, or else an index.
type step struct {
	key   string
	index int
}

// pathsIn returns the ways to randomly chosen strings in a tree.
func pathsIn(tree []any) [][]step {
	var all [][]step
	var add func(node any, path []step)
	add = func(node any, path []step) {
		switch node := node.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(node)) {
				add(node[key], append(path, step{key: key}))
			}
		case []any:
			for i, elem := range node {
				add(elem, append(path, step{index: i}))
			}
		case string:
			all = append(all, slices.Clone(path))
		}
	}
	add(tree, nil)
	paths := randomPicks(all, questions)
	for i, path := range paths { // in the order in which they are read
		paths[i] = slices.Clone(path)
		for j := range path {
			paths[i][j].key = strings.Clone(path[j].key)
		}
	}
	return paths
}

var trees = value[[]any]{
	build: func(dir string) []any { return readFiles(dir, decodeJSON) },
	lookups: func(documents []any) (func([]any) int, int) {
		return each(pathsIn(documents), func(documents []any, path []step) int {
			node := documents[path[0].index]
			for _, s := range path[1:] {
				if object, ok := node.(map[string]any); ok {
					node = object[s.key]
				} else {
					node = node.([]any)[s.index]
				}
			}
			return len(node.(string))
		})
	},
}

var messages = value[*structpb.ListValue]{
	build: func(dir string) *structpb.ListValue {
		return &structpb.ListValue{Values: readFiles(dir, func(text []byte) *structpb.Value { return must(structpb.NewValue(decodeJSON(text))) })}
	},
	lookups: func(documents *structpb.ListValue) (func(*structpb.ListValue) int, int) {
		return each(pathsIn(documents.AsSlice()), func(documents *structpb.ListValue, path []step) int {
			node := documents.GetValues()[path[0].index]
			for _, s := range path[1:] {
				if object := node.GetStructValue(); object != nil {
					node = object.GetFields()[s.key]
				} else {
					node = node.GetListValue().GetValues()[s.index]
				}
			}
			return len(node.GetStringValue())
		})
	},
}

const rangerPrefixes, bartPrefixes = 600_000, 1_340_000

var ranger = value[cidranger.Ranger]{
	build: func(string) cidranger.Ranger { return realdata.NewRanger(rangerPrefixes) },
	lookups: func(cidranger.Ranger) (func(cidranger.Ranger) int, int) {
		var addresses []net.IP
		for _, address := range randomPicks(realdata.Addresses(2*rangerPrefixes), questions/2) {
			addresses = append(addresses, address.AsSlice())
		}
		return each(addresses, func(r cidranger.Ranger, address net.IP) int { return len(must(r.ContainingNetworks(address))) })
	},
}

var routes = value[*bart.Table[int]]{
	build: func(string) *bart.Table[int] { return realdata.NewRoutes(bartPrefixes) },
	lookups: func(*bart.Table[int]) (func(*bart.Table[int]) int, int) {
		return each(randomPicks(realdata.Addresses(2*bartPrefixes), 3*questions), func(t *bart.Table[int], address netip.Addr) int {
			number, _ := t.Lookup(address)
			return number
		})
	},
}
