package frozen

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

func TestRandomTypes(t *testing.T) {
	build := func() (values []any) {
		for seed := range sized[uint64](150, 25) {
			random := rand.New(rand.NewPCG(seed, 1))
			v := randtype.Value(random, randtype.Type(random, 4))
			if err := typenames.Register(v.Type(), "random "+strconv.FormatUint(seed, 10)); err != nil {
				t.Fatal(err)
			}
			values = append(values, v.Interface())
		}
		return values
	}
	everyWay(t, Options{Rules: []Rule{Plain("uint8")}}, build, func(t *testing.T, values []any) {
		for seed, want := range build() {
			if !equal(values[seed], want) {
				t.Fatalf("seed %d: got %+v, want %+v", seed, values[seed], want)
			}
		}
	})
}

// A node can refer to others in every way, and be pointed into.
type node struct {
	ID      int
	Text    string
	Numbers [3]int32
	Next    *node
	Number  *int32
	Window  []int32
	Nodes   []node
	ByID    map[int]*node
	ByNode  map[*node]string
	Any     any
}

func init() {
	Register[*node]()
	Register[[]node]()
}

// randomGraph returns the arrays of nodes, some of which only other nodes lead to.
func randomGraph(seed uint64, arrays int) [][]node {
	random := rand.New(rand.NewPCG(seed, 2))
	all := make([][]node, arrays)
	for i := range all {
		all[i] = make([]node, 1+random.IntN(1<<random.IntN(5)))
	}
	text := strings.Repeat("abcdefghijklmnopqrstuvwxyz", 40)
	someNodes := func() []node {
		nodes := all[random.IntN(len(all))]
		nodes = nodes[random.IntN(len(nodes)):]
		return nodes[:1+random.IntN(len(nodes))]
	}
	some := func() *node { return &someNodes()[0] }
	for i, nodes := range all {
		for j := range nodes {
			n := &nodes[j]
			n.ID, n.Numbers = i*100+j, [3]int32{random.Int32(), random.Int32(), random.Int32()}
			n.Text = text[random.IntN(100):][:random.IntN(1<<random.IntN(10))]
			switch random.IntN(8) {
			case 0:
				n.Next, n.Text = some(), strings.Clone(n.Text)
			case 1:
				n.Number, n.Window = &some().Numbers[random.IntN(3)], some().Numbers[random.IntN(3):]
			case 2:
				n.Nodes = someNodes()
			case 3:
				n.ByID = map[int]*node{}
				for id := range random.IntN(12) {
					n.ByID[id] = some()
				}
			case 4:
				n.ByID, n.ByNode = some().ByID, map[*node]string{some(): n.Text}
			case 5:
				n.Any = []any{some(), someNodes(), wide{next: some()}, n.Text}[random.IntN(4)]
			}
		}
	}
	return all[:(arrays+1)/2]
}

// sameGraph checks that two graphs have equal contents, and that addresses in one
// correspond one to one to those in the other.
func sameGraph(t *testing.T, got, want [][]node) {
	nodes, numbers := bijection[node]{}, bijection[int32]{}
	var todo [][2]*node
	match := func(a, b *node) {
		if nodes.pair(t, a, b) {
			todo = append(todo, [2]*node{a, b})
		}
	}
	matchAll := func(a, b []node) {
		if len(a) != len(b) {
			t.Fatalf("got %d nodes, want %d", len(a), len(b))
		}
		for i := range a {
			match(&a[i], &b[i])
		}
	}
	for i := range want {
		matchAll(got[i], want[i])
	}
	for len(todo) > 0 {
		a, b := todo[0][0], todo[0][1]
		todo = todo[1:]
		if a.ID != b.ID || a.Text != b.Text || a.Numbers != b.Numbers || !slices.Equal(a.Window, b.Window) ||
			len(a.ByID) != len(b.ByID) || len(a.ByNode) != len(b.ByNode) || reflect.TypeOf(a.Any) != reflect.TypeOf(b.Any) {
			t.Fatalf("got %+v, want %+v", *a, *b)
		}
		numbers.pair(t, a.Number, b.Number)
		for i := range a.Numbers {
			numbers.pair(t, &a.Numbers[i], &b.Numbers[i])
		}
		for i := range a.Window {
			numbers.pair(t, &a.Window[i], &b.Window[i])
		}
		match(a.Next, b.Next)
		matchAll(a.Nodes, b.Nodes)
		for id := range b.ByID {
			match(a.ByID[id], b.ByID[id])
		}
		for wantKey, text := range b.ByNode {
			for key := range a.ByNode {
				if match(key, wantKey); a.ByNode[key] != text {
					t.Fatal("a node is not found as a key")
				}
			}
		}
		switch v := b.Any.(type) {
		case *node:
			match(a.Any.(*node), v)
		case []node:
			matchAll(a.Any.([]node), v)
		case wide:
			match(a.Any.(wide).next.(*node), v.next.(*node))
		}
	}
}

type bijection[T any] map[*T]*T

// pair reports whether a and b are new.
func (m bijection[T]) pair(t *testing.T, a, b *T) bool {
	if a == nil && b == nil || m[a] == b && m[b] == a && a != nil && b != nil {
		return false
	}
	if a == nil || b == nil || a == b || m[a] != nil || m[b] != nil {
		t.Fatal("pointers that were equal differ, or the other way round")
	}
	m[a], m[b] = b, a
	return true
}

func TestRandomGraphs(t *testing.T) {
	build := func() (graphs [][][]node) {
		for seed := range sized[uint64](60, 15) {
			graphs = append(graphs, randomGraph(seed, 1+int(seed)))
		}
		return graphs
	}
	everyWay(t, Options{}, build, func(t *testing.T, graphs [][][]node) {
		for i, want := range build() {
			sameGraph(t, graphs[i], want)
		}
	})
}

func TestRandomGraphOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	want := randomGraph(1, sized(10_000, 2000))
	frozen := mustCopy(t, want, Options{})
	sameGraph(t, frozen, want)
	sameGraph(t, reloaded(t, frozen, Options{}), want)
}

func TestUnderAHostileCollector(t *testing.T) {
	underAHostileCollector(t, func() { checkGraphsAndClosures(t) })
}

func checkGraphsAndClosures(t *testing.T) {
	type value struct {
		Graph     [][]node
		Catalogue *catalogue
		Kept      []func() int
	}
	build := func(seed uint64) value {
		v := value{Graph: randomGraph(seed, 100), Catalogue: newCatalogue(100)}
		for i := range 100 {
			n := new(i)
			v.Kept = append(v.Kept, func() int { return *n })
		}
		return v
	}
	for seed := range uint64(4) {
		if seed == 3 {
			asOnALaterGo(t)
		}
		frozen := mustCopy(t, build(seed), checked)
		thawed := Thaw(mustCopy(t, build(seed), checked))
		loaded := reloaded(t, value{Graph: frozen.Graph, Catalogue: frozen.Catalogue}, checked)
		collect()
		want := build(seed)
		for _, v := range []value{frozen, thawed, loaded} {
			if sameGraph(t, v.Graph, want.Graph); !equal(v.Catalogue, want.Catalogue) {
				t.Fatal("the catalogue differs")
			}
			for i, kept := range v.Kept {
				if kept() != i {
					t.Fatal("a kept function has lost its variable")
				}
			}
		}
	}
}
