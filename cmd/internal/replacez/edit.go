package replacez

import (
	_ "embed" // for the forwarders
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/memyard/memyard/compat/z"
)

//go:embed forwarders.go.txt
var forwarders []byte

const forwardersFile = "z/memyard.go"

// memoryFiles match the files of z that compat/z replaces whole.
var memoryFiles = []string{"calloc*.go", "allocator.go", "buffer.go", "file*.go", "mmap*.go", "mremap*.go"}

// memoryFuncs are the functions that it replaces in the other files.
var memoryFuncs = []string{"ZeroOut", "SetTmpDir", "Memclr"}

// editNotice heads each edited file, as ristretto's licence (Apache 2.0) asks.
const editNotice = "// Changed by memyard replace-z: see memyard.go.\n\n"

// rewrite turns a copy of ristretto into one whose z forwards to compat/z. It fails if
// the copy would lose part of its API.
func rewrite(files tree) error {
	if _, taken := files[forwardersFile]; taken {
		return fmt.Errorf("it has a file %s already", forwardersFile)
	}
	offered, err := offeredNames()
	if err != nil {
		return err
	}
	deleted := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Dir(name) != "z" || path.Ext(name) != ".go" {
			continue
		}
		if tested, isTest := strings.CutSuffix(name, "_test.go"); isTest {
			if isMemoryFile(tested + ".go") {
				delete(files, name) // it uses private names that are gone
			}
			continue
		}
		syntax, err := parse(name, files[name])
		if err != nil {
			return err
		}
		if !isMemoryFile(name) {
			files[name] = edit(files[name], syntax)
			continue
		}
		for _, exported := range exportedNames(syntax) {
			if !offered[exported] {
				return fmt.Errorf("%s declares %s, which compat/z lacks", name, exported)
			}
		}
		delete(files, name)
		deleted++
	}
	if deleted == 0 {
		return errors.New("its folder z has none of the files to replace")
	}
	files[forwardersFile] = forwarders
	return nil
}

func parse(name string, source []byte) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
}

func isMemoryFile(name string) bool {
	return slices.ContainsFunc(memoryFiles, func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(name)) // the patterns are well formed
		return matches
	})
}

// edit removes memoryFuncs from a file that stays, and rewrites the B+ tree's uses of a
// Buffer's private fields. It splices text, so the rest of the file keeps its bytes.
func edit(source []byte, syntax *ast.File) []byte {
	var edited []byte
	copied := 0
	splice := func(from, to token.Pos, text string) {
		edited = append(append(edited, source[copied:from-syntax.FileStart]...), text...)
		copied = int(to - syntax.FileStart)
	}
	ast.Inspect(syntax, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil && slices.Contains(memoryFuncs, node.Name.Name) {
				from := node.Pos()
				if node.Doc != nil {
					from = node.Doc.Pos()
				}
				splice(from, node.End(), "// "+node.Name.Name+" is in memyard.go.")
				return false
			}
		case *ast.AssignStmt:
			// Any other use of offset is left, and then fails to compile.
			if node.Tok == token.ASSIGN && len(node.Lhs) == 1 && types.ExprString(node.Lhs[0]) == "t.buffer.offset" &&
				types.ExprString(node.Rhs[0]) == "uint64(len(t.buffer.buf))" {
				splice(node.Pos(), node.End(), "markWritten(t.buffer)")
				return false
			}
		case *ast.SelectorExpr:
			if node.Sel.Name == "buf" && types.ExprString(node.X) == "t.buffer" {
				splice(node.Sel.Pos(), node.End(), "Data(0)")
				return false
			}
		}
		return true
	})
	if copied == 0 {
		return source
	}
	return slices.Concat([]byte(editNotice), edited, source[copied:])
}

// exportedNames lists a file's API. Methods and fields are named as in "Buffer.Grow".
func exportedNames(file *ast.File) (names []string) {
	add := func(owner string, idents ...*ast.Ident) {
		for _, ident := range idents {
			if ident.IsExported() && (owner == "" || token.IsExported(owner)) {
				names = append(names, strings.TrimPrefix(owner+"."+ident.Name, "."))
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			owner := ""
			if node.Recv.NumFields() > 0 {
				owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
			}
			add(owner, node.Name)
		case *ast.ValueSpec:
			add("", node.Names...)
		case *ast.TypeSpec:
			add("", node.Name)
			if structure, ok := node.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					add(node.Name.Name, field.Names...)
				}
			}
		}
		return false
	})
	return names
}

// offeredNames returns the API that the forwarders give, named as by exportedNames.
func offeredNames() (map[string]bool, error) {
	syntax, err := parse(forwardersFile, forwarders)
	if err != nil {
		return nil, err
	}
	offered := map[string]bool{}
	for _, name := range exportedNames(syntax) {
		offered[name] = true
	}
	for _, aliased := range []reflect.Type{
		reflect.TypeFor[z.Allocator](), reflect.TypeFor[z.AllocatorPool](), reflect.TypeFor[z.Buffer](),
		reflect.TypeFor[z.BufferType](), reflect.TypeFor[z.MemStats](), reflect.TypeFor[z.MmapFile](),
	} {
		for method := range reflect.PointerTo(aliased).Methods() {
			offered[aliased.Name()+"."+method.Name] = true
		}
		if aliased.Kind() == reflect.Struct {
			for field := range aliased.Fields() {
				offered[aliased.Name()+"."+field.Name] = true
			}
		}
	}
	return offered, nil
}
