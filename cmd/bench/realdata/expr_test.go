//go:build libraries

package realdata

import (
	"fmt"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
)

func TestExpr(t *testing.T) {
	env := map[string]any{"names": words(20), "level": 2}
	library[*vm.Program]{
		build: func() *vm.Program {
			return must(expr.Compile(`names | filter(# matches "^birch" && level in [1, 2]) | map(upper(#)) | join("+")`, expr.Env(env)))
		},
		ask: func(program *vm.Program) string {
			return fmt.Sprintln(must(expr.Run(program, env)), program.Node())
		},
		answerHas:   "BIRCH1+BIRCH8+BIRCH15",
		saveRefusal: "regexp.Regexp",
	}.check(t)
}
