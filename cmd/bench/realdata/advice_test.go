package realdata

import (
	"go/ast"
	"go/parser"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/testkit"
)

var (
	ruleCall      = regexp.MustCompile(`frozen\.(Keep|Drop|Mutable|Plain)\([^)]*\)`)
	ruleFunctions = map[string]func(string) frozen.Rule{
		"Keep": frozen.Keep, "Drop": frozen.Drop, "Mutable": frozen.Mutable, "Plain": frozen.Plain,
	}
)

// printedRules reads the rules in an error as the compiler would.
func printedRules(err error) (rules []frozen.Rule) {
	for _, source := range ruleCall.FindAllString(err.Error(), -1) {
		call := must(parser.ParseExpr(source)).(*ast.CallExpr)
		name := must(strconv.Unquote(call.Args[0].(*ast.BasicLit).Value))
		rules = append(rules, ruleFunctions[call.Fun.(*ast.SelectorExpr).Sel.Name](name))
	}
	return rules
}

func hasRule(rules []frozen.Rule, rule frozen.Rule) bool {
	return slices.ContainsFunc(rules, func(r frozen.Rule) bool { return reflect.DeepEqual(r, rule) })
}

// checkAdvice does what a new user would. It starts from zero options, and pastes from each
// error until the rehearsal is clean. That must end at what the library lists.
func (l library[T]) checkAdvice(t *testing.T) {
	var writable bool
	var pasted []frozen.Rule
	for {
		o := frozen.Options{Writable: writable, Rules: slices.Concat(l.chosenRules, pasted)}
		err := frozen.Rehearse(l.fresh(), o, func(v T) { l.ask(v) })
		if err == nil {
			break
		}
		t.Log(err)
		if !writable && strings.Contains(err.Error(), "Set Options.Writable") {
			writable = true
			continue
		}
		before := len(pasted)
		for _, rule := range printedRules(err) {
			if hasRule(l.rules, rule) && !hasRule(pasted, rule) {
				pasted = append(pasted, rule)
			}
		}
		if len(pasted) == before {
			t.Fatal("the error advises nothing that is listed and was not yet followed")
		}
	}
	if writable != l.writable || len(pasted) != len(l.rules) {
		t.Errorf("more is listed than was advised, which was Writable: %v and the rules %v", writable, pasted)
	}
}

// checkSave saves a frozen copy, and checks that all which is listed for that is also advised.
func (l library[T]) checkSave(t *testing.T, path string) {
	copied := must(frozen.Copy(l.fresh(), l.options(t)))
	save := func(rules ...[]frozen.Rule) error {
		return frozen.SaveWith(path, copied, slices.Concat(append(rules, l.chosenRules)...)...)
	}
	if l.register != nil {
		testkit.WantError(t, save(l.saveRules, l.supplies), memyard.ErrInvalidArgument, "frozen.Register")
		l.register()
	}
	if l.saveRefusal != "" {
		err := save(l.saveRules, l.supplies)
		t.Log(err)
		testkit.WantError(t, err, memyard.ErrInvalidArgument, l.saveRefusal)
		return
	}
	for i, rule := range l.saveRules {
		if err := save(l.saveRules[:i], l.saveRules[i+1:], l.supplies); err == nil || !hasRule(printedRules(err), rule) {
			t.Errorf("without the rule %v, Save gave %v", rule, err)
		}
	}
	for i := range l.supplies {
		testkit.WantError(t, save(l.saveRules, l.supplies[:i], l.supplies[i+1:]), memyard.ErrInvalidArgument, "frozen.Supply(")
	}
	measure.Must(save(l.saveRules, l.supplies))
}
