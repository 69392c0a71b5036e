//go:build libraries

package realdata

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/testkit"
)

const policy = `package shop

admins contains name if {
	some name, user in data.users
	"admin" in user.roles
	user.level in {1, 2}
}`

func newOPAData(users int) (data map[string]any) {
	var entries []string
	for i, word := range words(users) {
		entries = append(entries, fmt.Sprintf(`%q: {"roles": ["reader", %q], "level": %d, "mail": "%[1]s@shop.example"}`, word, []string{"admin", "writer"}[i%2], i%3))
	}
	measure.Must(util.UnmarshalJSON([]byte(`{"users": {`+strings.Join(entries, ",")+`}}`), &data))
	return data
}

func admins(options ...func(*rego.Rego)) string {
	return fmt.Sprint(must(rego.New(append(options, rego.Query("data.shop.admins"))...).Eval(context.Background())))
}

func TestOPAObject(t *testing.T) {
	library[ast.Object]{
		build: func() ast.Object { return ast.MustInterfaceToValue(newOPAData(20)).(ast.Object) },
		ask: func(data ast.Object) string {
			var answer strings.Builder
			data.Get(ast.StringTerm("users")).Value.(ast.Object).Foreach(func(name, user *ast.Term) {
				fmt.Fprintln(&answer, name, user.Get(ast.StringTerm("level")), user.Equal(user.Copy()))
			})
			return answer.String() + data.String()
		},
		answerHas:           `"birch8" 2 true`,
		mostOrdinaryPercent: 100,
	}.check(t)
}

func TestOPAModule(t *testing.T) {
	library[*ast.Module]{
		build: func() *ast.Module { return ast.MustParseModule(policy) },
		ask: func(module *ast.Module) string {
			return fmt.Sprintln(admins(rego.ParsedModule(module), rego.Store(inmem.NewFromObject(newOPAData(9)))), module)
		},
		answerHas:           "[birch8 cedar2 ember4]",
		mostOrdinaryPercent: 100,
	}.check(t)
}

func TestOPAData(t *testing.T) {
	library[map[string]any]{
		build: func() map[string]any { return newOPAData(9) },
		ask: func(data map[string]any) string {
			store := inmem.NewFromObjectWithOpts(data, inmem.OptRoundTripOnWrite(false))
			return admins(rego.Module("shop.rego", policy), rego.Store(store))
		},
		answerHas: "[birch8 cedar2 ember4]",
	}.check(t)
}

// The default store clones the maps and slices that it is given, and goes on using the strings
// and numbers in them, as the interfaces that they are.
func TestOPAsDefaultStoreKeepsNoImage(t *testing.T) {
	budget := memyard.NewBudget(1 << 30)
	store := inmem.NewFromObject(must(frozen.Copy(newOPAData(5000), frozen.Options{Budget: budget})))
	testkit.Eventually(t, "the image is freed", func() bool {
		runtime.GC()
		return budget.Used() == 0
	})
	if mail := must(storage.ReadOne(t.Context(), store, storage.MustParsePath("/users/birch8/mail"))); mail != "birch8@shop.example" {
		t.Errorf("the store gives %q", mail)
	}
}
