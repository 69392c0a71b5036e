//go:build libraries

package main

import (
	"maps"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-ego/gse"
	"github.com/ikawaha/kagome-dict/dict"
	"github.com/ikawaha/kagome/v2/tokenizer"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/bench/realdata"
	"github.com/memyard/memyard/frozen"
)

var subjects = []subject{
	{name: "kin-openapi", measure: descriptions.frozenWith(frozen.Options{})},
	{name: "kin-openapi-merged", measure: descriptions.frozenWith(frozen.Options{MergePointers: true})},
	{name: "envoy", measure: clusters.frozenWith(frozen.Options{Writable: true})},
	{name: "envoy-merged", measure: clusters.frozenWith(frozen.Options{Writable: true, MergePointers: true})},
	{name: "gse", measure: segmenter.frozenWith(frozen.Options{})},
	{name: "kagome", measure: dictionary.frozenWith(frozen.Options{})},
}

var descriptions = value[[]*openapi3.T]{
	build: func(dir string) []*openapi3.T {
		return readFiles(dir, func(text []byte) *openapi3.T { return must(openapi3.NewLoader().LoadFromData(text)) })
	},
	lookups: func(apis []*openapi3.T) (func([]*openapi3.T) int, int) {
		type property struct {
			api          int
			schema, name string
		}
		var all []property
		for i, api := range apis {
			if api.Components == nil {
				continue
			}
			for _, schema := range slices.Sorted(maps.Keys(api.Components.Schemas)) {
				for _, name := range slices.Sorted(maps.Keys(api.Components.Schemas[schema].Value.Properties)) {
					all = append(all, property{i, strings.Clone(schema), strings.Clone(name)})
				}
			}
		}
		return each(randomPicks(all, 100_000), func(apis []*openapi3.T, p property) int {
			return len(apis[p.api].Components.Schemas[p.schema].Value.Properties[p.name].Value.Description)
		})
	},
}

var clusters = value[[]*cluster.Cluster]{
	build: func(string) []*cluster.Cluster { return realdata.NewClusters(10_000) },
	lookups: func(clusters []*cluster.Cluster) (func([]*cluster.Cluster) int, int) {
		var all [][2]int
		for i, c := range clusters {
			for j := range c.GetLoadAssignment().GetEndpoints()[0].GetLbEndpoints() {
				all = append(all, [2]int{i, j})
			}
		}
		return each(randomPicks(all, 100_000), func(clusters []*cluster.Cluster, at [2]int) int {
			e := clusters[at[0]].GetLoadAssignment().GetEndpoints()[0].GetLbEndpoints()[at[1]]
			return len(e.GetEndpoint().GetAddress().GetSocketAddress().GetAddress())
		})
	},
}

// phrases returns random cuts of a text, of twelve characters each.
func phrases(text string) []string {
	const length = 12
	var all []string
	for runes := []rune(text); len(runes) >= length; runes = runes[1:] {
		all = append(all, string(runes[:length]))
	}
	return randomPicks(all, 2000)
}

var segmenter = value[*gse.Segmenter]{
	build: func(string) *gse.Segmenter {
		s := &gse.Segmenter{SkipLog: true}
		measure.Must(s.LoadDictEmbed())
		return s
	},
	lookups: func(*gse.Segmenter) (func(*gse.Segmenter) int, int) {
		const text = "世界人口已经超过八十亿，其中一半以上住在城市里。今天上午我们在图书馆讨论了内存管理和垃圾回收的问题，下午去公园散步。"
		return each(phrases(text), func(s *gse.Segmenter, phrase string) int { return len(s.Cut(phrase)) })
	},
}

var dictionary = value[*dict.Dict]{
	build: func(string) *dict.Dict { return must(dict.LoadDictFile(realdata.KagomeFile())) },
	lookups: func(*dict.Dict) (func(*dict.Dict) int, int) {
		const text = "世界の人口は八十億人を超え、その半分以上が都市に住んでいる。今朝は図書館でメモリ管理について話し合い、午後は公園を散歩した。"
		return each(phrases(text), func(d *dict.Dict, phrase string) (sum int) {
			for _, token := range must(tokenizer.New(d)).Tokenize(phrase) {
				sum += len(strings.Join(token.Features(), ""))
			}
			return sum
		})
	},
}
