//go:build libraries

package realdata

import (
	"fmt"
	"testing"

	"cel.dev/cel-go/cel"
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

func TestCELEnv(t *testing.T) {
	library[*cel.Env]{
		build: newCELEnv,
		ask: func(env *cel.Env) string {
			_, issues := env.Compile("name + level")
			return askCEL(compileCEL(env)) + issues.String()
		},
		answerHas:           "birch8! <nil>\nERROR",
		writable:            true,
		mostOrdinaryPercent: 100,
		saveRefusal:         "frozen.RegisterSingleton",
	}.check(t)
}

func TestCELProgram(t *testing.T) {
	library[cel.Program]{
		build: func() cel.Program { return compileCEL(newCELEnv()) },
		ask:   askCEL, answerHas: "birch8! <nil>",
		writable:            true,
		mostOrdinaryPercent: 100,
		saveRefusal:         "frozen.RegisterSingleton",
	}.check(t)
}
