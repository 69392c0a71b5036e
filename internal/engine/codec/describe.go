package codec

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// A Description is the structure of a type as text, which is the same in every build
// and on every CPU. It has the names and order of fields, but not the names of types.
//
// Each line is one type: a label, and then each part as its step, "=" and the number
// of its line. The first line, number 0, is the type described.
//
//	struct .Name=1 .Next=2
//	string
//	pointer =0
type Description string

// customLabel stands for values that a user's own codec wrote. Its one part is their type,
// whose step is that type's name. Version 1 of the containers' files has no part.
const customLabel = "custom-encoding"

func describeCustom(t reflect.Type) Description {
	return join(customLabel, described{url.QueryEscape(typenames.Of(t)), Describe(t)})
}

// Describe describes any type. Interfaces, functions, channels and the types that
// [StandardOf] knows have no parts. Nor have kept fields and the standard library's
// private structs, which a file can hold only as zero and a later Go may change.
// Fields whose [layout.Class] is not stored are left out.
func Describe(t reflect.Type) Description {
	types := []reflect.Type{t}
	lineOf := map[reflect.Type]int{t: 0}
	var nodes []node
	for i := 0; i < len(types); i++ {
		n := node{label: label(types[i])}
		for _, part := range layout.StoredParts(types[i]) {
			if layout.Classify(part) == layout.ClassKept {
				part.Type = reflect.TypeFor[keptField]()
			}
			line, ok := lineOf[part.Type]
			if !ok {
				line, lineOf[part.Type] = len(types), len(types)
				types = append(types, part.Type)
			}
			n.edges = append(n.edges, edge{part.Path, line})
		}
		nodes = append(nodes, n)
	}
	return format(nodes)
}

// Entries describes the entries of a container as a map from key to value. Both
// descriptions must come from this package.
func Entries(key, value Description) Description {
	return join(reflect.Map.String(), described{shape.KeyStep, key}, described{shape.MapStep, value})
}

type described struct {
	step string
	text Description
}

// join describes a type by its label and its parts.
func join(label string, parts ...described) Description {
	nodes := []node{{label: label}}
	for _, part := range parts {
		first := len(nodes)
		nodes[0].edges = append(nodes[0].edges, edge{part.step, first})
		added, err := parse(part.text)
		if err != nil {
			panic(err)
		}
		for _, n := range added {
			for i := range n.edges {
				n.edges[i].line += first
			}
		}
		nodes = append(nodes, added...)
	}
	return format(nodes)
}

// keptField stands for the type of a field that is tagged to be kept.
type keptField struct{}

func label(t reflect.Type) string {
	switch class := layout.Classify(shape.Part{Type: t}); {
	case class == layout.ClassStandard:
		return StandardOf(t).Name
	case t == reflect.TypeFor[keptField]():
		return "kept"
	case class == layout.ClassPrivate:
		return "private"
	}
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("array[%d]", t.Len())
	case reflect.Pointer:
		return "pointer"
	default:
		return t.Kind().String()
	}
}

// A node is one line of a description.
type node struct {
	label string
	edges []edge
}

type edge struct {
	step string
	line int
}

func format(nodes []node) Description {
	var text []byte
	for _, n := range nodes {
		text = append(text, n.label...)
		for _, e := range n.edges {
			text = fmt.Appendf(text, " %s=%d", e.step, e.line)
		}
		text = append(text, '\n')
	}
	return Description(text)
}

// ErrBadDescription means that some text is no description.
var ErrBadDescription = errors.New("the description of its type is malformed")

func parse(d Description) ([]node, error) {
	lines := strings.Count(string(d), "\n")
	if !strings.HasSuffix(string(d), "\n") {
		return nil, ErrBadDescription
	}
	var nodes []node
	for text := range strings.Lines(string(d)) {
		words := strings.Fields(text)
		if len(words) == 0 {
			return nil, ErrBadDescription
		}
		n := node{label: words[0]}
		for _, word := range words[1:] {
			step, number, _ := strings.Cut(word, "=")
			line, err := strconv.Atoi(number)
			if err != nil || line < 0 || line >= lines {
				return nil, ErrBadDescription
			}
			n.edges = append(n.edges, edge{step, line})
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// Compare returns nil if two descriptions have the same structure. If not, its error
// wraps [memyard.ErrTypeChanged] and names the first field that differs. Any other
// error means that a description is malformed.
func Compare(saved, now Description) error {
	if saved == now {
		return nil
	}
	was, err1 := parse(saved)
	is, err2 := parse(now)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	// The texts can differ for one structure, when one program uses the same named
	// type where the other has two. So walk both graphs in step.
	seen := map[[2]int]bool{}
	for todo := []*visit{{}}; len(todo) > 0; {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if v.change == "" && !seen[v.lines] {
			seen[v.lines] = true
			next := v.compare(was[v.lines[0]], is[v.lines[1]])
			slices.Reverse(next)
			todo = append(todo, next...)
		}
		if v.change != "" {
			return fmt.Errorf("%w: %s %s", memyard.ErrTypeChanged, v.path(), v.change)
		}
	}
	return nil
}

// A visit is one place in both descriptions.
type visit struct {
	parent *visit
	step   string
	lines  [2]int
	change string // how the two differ here, if that is known
}

// compare returns the places inside v, up to the first field that only one side has.
func (v *visit) compare(was, is node) (next []*visit) {
	if was.label != is.label {
		v.change = fmt.Sprintf("was saved as %s and is now %s", was.label, is.label)
		return nil
	}
	if is.label == customLabel {
		return v.compareCustom(was, is)
	}
	has := func(n node, step string) bool {
		return slices.ContainsFunc(n.edges, func(e edge) bool { return e.step == step })
	}
	for i := range max(len(was.edges), len(is.edges)) {
		switch {
		case i < len(was.edges) && i < len(is.edges) && was.edges[i].step == is.edges[i].step:
			next = append(next, &visit{parent: v, step: is.edges[i].step, lines: [2]int{was.edges[i].line, is.edges[i].line}})
		case i < len(was.edges) && (i >= len(is.edges) || !has(is, was.edges[i].step)):
			return append(next, &visit{parent: v, step: was.edges[i].step, change: "was saved but is no longer there"})
		case has(was, is.edges[i].step):
			return append(next, &visit{parent: v, step: is.edges[i].step, change: "has moved among its struct's fields"})
		default:
			return append(next, &visit{parent: v, step: is.edges[i].step, change: "is new"})
		}
	}
	return next
}

// compareCustom lets a type change while it keeps its name, since coping with that is a reason
// to have one's own codec.
func (v *visit) compareCustom(was, is node) []*visit {
	if len(was.edges) != 1 || len(is.edges) != 1 || was.edges[0].step == is.edges[0].step {
		return nil
	}
	name, _ := url.QueryUnescape(was.edges[0].step)
	return []*visit{{parent: v, step: ".(" + name + ")", lines: [2]int{was.edges[0].line, is.edges[0].line}}}
}

func (v *visit) path() string {
	var steps []string
	for ; v != nil; v = v.parent {
		steps = append(steps, v.step)
	}
	slices.Reverse(steps)
	return cmp.Or(strings.Join(steps, ""), "the value")
}
