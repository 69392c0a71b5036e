package realdata

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/geojson"
	"github.com/paulmach/orb/planar"
	"github.com/valyala/fastjson"
	"github.com/vektah/gqlparser/v2"
	graphql "github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/yuin/goldmark"
	markdown "github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"go.yaml.in/yaml/v3"
	"golang.org/x/net/html"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
)

// forWords repeats a format, whose only argument is a word, for n words.
func forWords(n int, format string) string {
	var text strings.Builder
	for _, word := range words(n) {
		fmt.Fprintf(&text, format, word)
	}
	return text.String()
}

func TestHTML(t *testing.T) {
	library[*html.Node]{
		build: func() *html.Node {
			return must(html.Parse(strings.NewReader("<ul>" + forWords(50, `<li class=tree><a href="/%[1]s">%[1]s</a>`))))
		},
		ask: func(page *html.Node) string {
			var answer strings.Builder
			measure.Must(html.Render(&answer, page))
			for node := range page.Descendants() {
				fmt.Fprint(&answer, node.Parent.FirstChild == node)
			}
			return answer.String()
		},
		answerHas: `<a href="/birch8">birch8</a></li>`,
	}.check(t)
}

func TestYAMLNode(t *testing.T) {
	library[*yaml.Node]{
		build: func() *yaml.Node {
			node := new(yaml.Node)
			measure.Must(yaml.Unmarshal([]byte("base: &base {port: 80} # shared\n"+forWords(20, "%s: {<<: *base, tags: [a, b]}\n")), node))
			return node
		},
		ask: func(node *yaml.Node) string {
			var decoded map[string]any
			measure.Must(node.Decode(&decoded))
			return fmt.Sprintln(decoded, string(must(yaml.Marshal(node))))
		},
		answerHas: "birch8:map[port:80 tags:[a b]]",
	}.check(t)
}

func TestGraphQLSchema(t *testing.T) {
	library[*graphql.Schema]{
		build: func() *graphql.Schema {
			return gqlparser.MustLoadSchema(&graphql.Source{Input: `
				interface Named { name: String! }
				type Product implements Named { name: String!, price(currency: String = "EUR"): Float, related: [Product!] }
				type Query { find(name: String!): Named }`})
		},
		ask: func(schema *graphql.Schema) string {
			var answer strings.Builder
			formatter.NewFormatter(&answer).FormatSchema(schema)
			for _, field := range []string{"price", "prize"} {
				_, errs := gqlparser.LoadQueryWithRules(schema, `{ find(name: "x") { name ... on Product { `+field+` } } }`, nil)
				fmt.Fprintln(&answer, len(errs), errs.Error())
			}
			return answer.String()
		},
		answerHas: `Did you mean "price"?`,
		saveRules: []frozen.Rule{frozen.Plain("github.com/vektah/gqlparser/v2/ast.Source")},
	}.check(t)
}

func TestOrb(t *testing.T) {
	library[*geojson.FeatureCollection]{
		build: func() *geojson.FeatureCollection {
			fields := geojson.NewFeatureCollection()
			for i, word := range words(30) {
				field := geojson.NewFeature(orb.Bound{Min: orb.Point{float64(i), 0}, Max: orb.Point{float64(i + 1), 2}}.ToPolygon())
				field.Properties["name"] = word
				fields.Append(field)
			}
			return fields
		},
		ask: func(fields *geojson.FeatureCollection) string {
			var answer strings.Builder
			for _, field := range fields.Features {
				if planar.PolygonContains(field.Geometry.(orb.Polygon), orb.Point{8.5, 1}) {
					fmt.Fprintln(&answer, field.Properties.MustString("name"), planar.Area(field.Geometry))
				}
			}
			return answer.String() + string(must(fields.MarshalJSON()))
		},
		answerHas: "birch8 2",
	}.check(t)
}

func TestGoldmark(t *testing.T) {
	type page struct {
		Source []byte
		Tree   markdown.Node
	}
	library[page]{
		build: func() page {
			source := []byte(forWords(20, "# %[1]s\n\nSee *[%[1]s](/%[1]s)*.\n\n"))
			return page{source, goldmark.DefaultParser().Parse(text.NewReader(source))}
		},
		ask: func(p page) string {
			var answer strings.Builder
			measure.Must(goldmark.DefaultRenderer().Render(&answer, p.Source, p.Tree))
			return answer.String()
		},
		answerHas: `<em><a href="/birch8">birch8</a></em>`,
	}.check(t)
}

// fastjson unescapes each string in its own bytes when it is first read.
func TestFastjson(t *testing.T) {
	library[*fastjson.Value]{
		build: func() *fastjson.Value {
			return fastjson.MustParse(`[` + forWords(20, `{"name": %q, "the\tnote": "a\tb"}, `) + `null]`)
		},
		ask: func(list *fastjson.Value) string {
			var answers []string
			for _, tree := range list.GetArray() {
				answers = append(answers, string(tree.GetStringBytes("name")), string(tree.GetStringBytes("the\tnote")))
			}
			return fmt.Sprint(answers, list)
		},
		answerHas: "birch8 a\tb cedar9",
		rules: []frozen.Rule{
			frozen.Mutable("github.com/valyala/fastjson.Value.s"),
			frozen.Mutable("github.com/valyala/fastjson.Value.t"),
			frozen.Mutable("github.com/valyala/fastjson.kv.k"),
			frozen.Mutable("github.com/valyala/fastjson.Object.keysUnescaped"),
		},
		mostOrdinaryPercent: 100,
		saveRules:           []frozen.Rule{frozen.Plain("github.com/valyala/fastjson.Value")},
	}.check(t)
}
