//go:build libraries

package realdata

import (
	"fmt"
	"testing"

	"cel.dev/cel-go/cel"

	"github.com/memyard/memyard/frozen"
)

const celRule = `name.startsWith("birch") && [1, 2, 3].exists(n, n == level) ? name + "!" : "no"`

func newCELEnv() *cel.Env {
	return must(cel.NewEnv(cel.Variable("name", cel.StringType), cel.Variable("level", cel.IntType)))
}

func compileCEL(env *cel.Env) cel.Program {
	tree, issues := env.Compile(celRule)
	return must(env.Program(must(tree, issues.Err())))
}

func askCEL(program cel.Program) string {
	result, _, err := program.Eval(map[string]any{"name": "birch8", "level": 2})
	return fmt.Sprintln(result, err)
}

// An Env that has made a program shares a part with its parent, which is cel's standard Env.
var keepParent = []frozen.Rule{frozen.Keep("cel.dev/cel-go/cel.Env.parent")}

func TestUnusedCELEnv(t *testing.T) {
	inCheckedChild(t, func() {
		env := must(frozen.Copy(newCELEnv(), forMessages))
		for range 2 {
			collectImages()
			if got, want := askCEL(compileCEL(env)), askCEL(compileCEL(newCELEnv())); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestCELEnv(t *testing.T) {
	library[*cel.Env]{
		build: func() *cel.Env {
			env := newCELEnv()
			compileCEL(env)
			return env
		},
		ask: func(env *cel.Env) string {
			_, issues := env.Compile("name + level")
			return askCEL(compileCEL(env)) + issues.String()
		},
		answerHas:           "birch8! <nil>\nERROR",
		rules:               keepParent,
		writable:            true,
		mostOrdinaryPercent: 100,
		saveRefusal:         "give SaveWith the rule",
	}.check(t)
}

func TestCELProgram(t *testing.T) {
	library[cel.Program]{
		build: func() cel.Program { return compileCEL(newCELEnv()) },
		ask:   askCEL, answerHas: "birch8! <nil>",
		rules:               keepParent,
		writable:            true,
		mostOrdinaryPercent: 100,
		saveRefusal:         "give SaveWith the rule",
	}.check(t)
}
