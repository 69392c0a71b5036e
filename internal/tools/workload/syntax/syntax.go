// Package syntax holds the syntax trees of real Go files: data that nobody designed for
// this project, full of interfaces, cycles and small maps.
package syntax

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/tools/workload"
)

// Names of the figures.
const (
	Parsing = "parsing"
	Copying = "frozen.Copy"
	Walking = "a walk"
)

// Workload returns the job, on the first 1,500 files unless it is full.
func Workload() workload.Workload {
	return workload.Workload{
		Name:    "syntax",
		Summary: "hold and walk the syntax trees of the Go files under -dir: as they are, and after frozen.Copy",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error { return run(r, false) }},
			{Name: "memyard", Run: func(r *workload.Run) error { return run(r, true) }},
		},
		Check: func(c workload.Config) error {
			_, err := os.ReadDir(c.Dir)
			return err
		},
	}
}

func run(r *workload.Run, freeze bool) (err error) {
	var trees []*ast.File
	var skipped int
	r.Timed(Parsing, func() { trees, skipped = parseAll(r.Dir, r.Size(1500, math.MaxInt)) })
	r.Progress(1, 2)
	if freeze {
		if r.Timed(Copying, func() { trees, err = frozen.Copy(trees, frozen.Options{Name: "syntax"}) }); err != nil {
			return err
		}
	}
	r.MeasureHeld()
	var nodes, letters int64
	r.Timed(Walking, func() {
		for _, tree := range trees {
			for node := range ast.Preorder(tree) {
				nodes++
				if name, ok := node.(*ast.Ident); ok {
					letters += int64(len(name.Name))
				}
			}
		}
	})
	r.Finish()
	r.Result("files", int64(len(trees)))
	r.Result("skipped", int64(skipped))
	r.Result("nodes", nodes)
	r.Result("name_bytes", letters)
	runtime.KeepAlive(trees)
	return nil
}

// parseAll skips and counts the files and folders that cannot be read or parsed.
func parseAll(dir string, most int) (trees []*ast.File, skipped int) {
	positions, files := token.NewFileSet(), os.DirFS(dir)
	_ = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if len(trees) == most {
			return fs.SkipAll
		}
		if err == nil && entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(path), ".go") {
			var tree *ast.File
			if tree, err = parser.ParseFile(positions, filepath.Join(dir, path), nil, parser.ParseComments); err == nil {
				trees = append(trees, tree)
			}
		}
		if err != nil {
			skipped++
		}
		return nil
	})
	return trees, skipped
}
