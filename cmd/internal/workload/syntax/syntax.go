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

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/frozen"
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
			{Name: "memyard", Packages: "frozen", Run: func(r *workload.Run) error { return run(r, true) }},
		},
		Check: func(c workload.Config) error {
			_, err := workload.WalkFiles(c.Dir, func(string) error { return fs.SkipAll })
			return err
		},
	}
}

func run(r *workload.Run, freeze bool) (err error) {
	var trees []*ast.File
	if r.Timed(Parsing, func() { trees, err = parseAll(r, r.Size(1500, math.MaxInt)) }); err != nil {
		return err
	}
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
	r.Result("nodes", nodes)
	r.Result("name_bytes", letters)
	runtime.KeepAlive(trees)
	return nil
}

// parseAll skips and reports what cannot be read or parsed. Finding no Go file is no
// error, since -dir may have been chosen for the workload index.
func parseAll(r *workload.Run, most int) (trees []*ast.File, err error) {
	positions := token.NewFileSet()
	var invalid workload.Skipped
	unreadable, err := workload.WalkFiles(r.Dir, func(path string) error {
		if len(trees) == most {
			return fs.SkipAll
		}
		if !strings.EqualFold(filepath.Ext(path), ".go") {
			return nil
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if tree, err := parser.ParseFile(positions, path, source, parser.ParseComments); err == nil {
			trees = append(trees, tree)
		} else {
			invalid.Add(path)
		}
		return nil
	})
	r.Skipped("invalid_files_skipped", "files that are not valid Go in UTF-8", invalid)
	r.Unreadable(unreadable)
	if len(trees) == 0 {
		r.Note("there is no Go file to parse under %q, so these figures mean nothing", r.Dir)
	}
	return trees, err
}
