package misuse

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryTypeWithMethodsIsInTheTable(t *testing.T) {
	const root = "../.."
	found := map[string]bool{}
	err := fs.WalkDir(os.DirFS(root), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		_, noModule := os.Stat(filepath.Join(root, dir, "go.mod"))
		if dir != "." && (noModule == nil || slices.Contains([]string{"internal", "testdata", ".git"}, entry.Name())) {
			return fs.SkipDir
		}
		if pkg, err := build.ImportDir(filepath.Join(root, dir), 0); err == nil && !pkg.IsCommand() {
			for _, file := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
				for _, name := range typesWithMethods(t, filepath.Join(pkg.Dir, file)) {
					found[path.Join("memyard", dir)+"."+name] = true
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range subjects {
		if !found[s.name] {
			t.Errorf("%s is in the table, but was not found in the source", s.name)
		}
		delete(found, s.name)
	}
	for name := range found {
		t.Errorf("%s is missing from the table in table_test.go", name)
	}
}

// typesWithMethods returns the exported types that a file gives an exported method or an
// embedded field, which may bring methods.
func typesWithMethods(t *testing.T, file string) (names []string) {
	source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(source, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv != nil && node.Name.IsExported() {
				names = append(names, firstName(node.Recv.List[0].Type))
			}
			return false
		case *ast.TypeSpec:
			isEmbedded := func(field *ast.Field) bool { return len(field.Names) == 0 }
			if fields, ok := node.Type.(*ast.StructType); ok && slices.ContainsFunc(fields.Fields.List, isEmbedded) {
				names = append(names, node.Name.Name)
			}
		}
		return true
	})
	return slices.DeleteFunc(names, func(name string) bool { return !token.IsExported(name) })
}

func firstName(receiver ast.Expr) string {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}
