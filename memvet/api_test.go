package memvet

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

// These tests hold the table to the packages in this checkout.

var loadLibrary = sync.OnceValues(func() ([]*packages.Package, error) {
	return packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: ".."}, "./...")
})

// library returns the public packages by the paths that api uses.
func library(t *testing.T) map[string]*types.Package {
	loaded, err := loadLibrary()
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load memyard: ", err)
	}
	public := map[string]*types.Package{}
	for _, pkg := range loaded {
		if pkg.Name != "main" && !strings.Contains(pkg.PkgPath, "/internal/") {
			public[strings.TrimPrefix(strings.TrimPrefix(pkg.PkgPath, modulePath), "/")] = pkg.Types
		}
	}
	public["jemalloc"] = jemallocFromSource(t)
	return public
}

// jemallocFromSource needs neither the package's build tag nor its C library.
func jemallocFromSource(t *testing.T) *types.Package {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "../jemalloc/jemalloc.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}} // its imports stay unresolved
	pkg, _ := config.Check(modulePath+"/jemalloc", fset, []*ast.File{file}, nil)
	return pkg
}

func exportedFunctions(pkg *types.Package) []*types.Func {
	var all []*types.Func
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Func:
			all = append(all, object)
		case *types.TypeName:
			if named, ok := object.Type().(*types.Named); ok && object.Exported() {
				all = slices.AppendSeq(all, named.Methods())
				if methods, ok := named.Underlying().(*types.Interface); ok {
					all = slices.AppendSeq(all, methods.Methods())
				}
			}
		}
	}
	return slices.DeleteFunc(all, func(fn *types.Func) bool { return !fn.Exported() })
}

func TestEveryEntryNamesAFunctionOfItsShape(t *testing.T) {
	public := library(t)
	for path, entries := range api {
		if public[path] == nil {
			t.Errorf("there is no package %s", path)
			continue
		}
		found := map[string]bool{}
		for _, fn := range exportedFunctions(public[path]) {
			found[nameOf(fn)] = true
			if problem := shapeProblem(fn.Signature(), effectOf(fn)); problem != "" {
				t.Errorf("%s %s", fn.FullName(), problem)
			}
		}
		for name := range entries {
			if !found[name] {
				t.Errorf("package %s has no %s", path, name)
			}
		}
	}
}

func shapeProblem(sig *types.Signature, e effect) string {
	operands := slices.Collect(sig.Params().Variables())
	if sig.Recv() != nil {
		operands = append(operands, sig.Recv())
	}
	isMemory := func(v *types.Var) bool { return mayRefer(v.Type()) }
	results := slices.Collect(sig.Results().Variables())
	switch {
	case e&^(opens|collected|plainTypes) != 0 && len(operands) == 0:
		return "has no operand"
	case e&(frees|takesOver) != 0 && !slices.ContainsFunc(operands, isMemory):
		return "takes no memory"
	case e&(allocates|returnsSelf) != 0 && (len(results) == 0 || !isMemory(results[0])):
		return "does not return memory first"
	case e&views != 0 && !slices.ContainsFunc(results, isMemory):
		return "returns no memory"
	case e&(inspects|marks) != 0 && len(results) == 0:
		return "has no result"
	case e&lends != 0 && !slices.ContainsFunc(append(operands, results...), func(v *types.Var) bool { return isFunction(v.Type()) }):
		return "takes no callback and returns no iterator"
	case e&inArena != 0 && !isForOneGoroutine(operands[0].Type()):
		return "does not take an arena first"
	case e&freezes != 0 && (len(operands) != 2 || !hasField(operands[1].Type(), writableField)):
		return "does not take its options second"
	case e&plainTypes != 0 && sig.TypeParams().Len() == 0:
		return "has no type parameter"
	}
	return ""
}

func TestEveryStandardWriterExists(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, slices.Collect(maps.Keys(writers))...)
	if err != nil || len(loaded) != len(writers) {
		t.Fatal("cannot load the packages: ", err)
	}
	for _, pkg := range loaded {
		all := exportedFunctions(pkg.Types)
		for name, i := range writers[pkg.PkgPath] {
			if !slices.ContainsFunc(all, func(fn *types.Func) bool {
				operands := slices.Collect(fn.Signature().Params().Variables())
				if receiver := fn.Signature().Recv(); receiver != nil {
					operands = slices.Insert(operands, 0, receiver)
				}
				return fn.Name() == name && i < len(operands) && mayRefer(operands[i].Type())
			}) {
				t.Errorf("package %s has no %s that can write to operand %d", pkg.PkgPath, name, i)
			}
		}
	}
}

func isFunction(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

func hasField(t types.Type, name string) bool {
	field, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
	return field != nil
}

var soundsLikeMemory = regexp.MustCompile(`^(Try)?(Alloc($|[A-Z])|Allocate|Calloc|Malloc|Realloc|MakeSlice|Clone|Free|Release|Recycle|Rewind|Put|Return|View|GetIn)`)

// unfollowed lists the functions that only sound as if the table needs them.
var unfollowed = []string{
	":Budget.Release", ":GoHeap.Alloc", ":GoHeap.Free",
	"compat/gomem:Allocator.Allocate", "compat/gomem:Allocator.Free", "compat/gomem:Allocator.Recycle", // offsets
	"compat/gomem:Buddy.Alloc", "compat/gomem:Buddy.Free", "compat/gomem:PutBuddy",
	"compat/gomem:MemoryAllocator.Malloc", "compat/gomem:MemoryAllocator.Recycle", // stays readable, and has no free
	"compat/gomem:ScalableMemoryAllocator.FreeRest", // taking the slice's address hands it on
	"compat/z:Allocator.Allocated", "compat/z:AllocatorPool.Release",
	"compat/z:Buffer.AllocateOffset",
	"intern:Clone", "intern:CloneWith", // ordinary Go memory
}

func TestNoAllocatingOrFreeingFunctionIsMissing(t *testing.T) {
	for path, pkg := range library(t) {
		for _, fn := range exportedFunctions(pkg) {
			isListed := effectOf(fn) != 0 || slices.Contains(unfollowed, path+":"+nameOf(fn))
			if path != "extent" && soundsLikeMemory.MatchString(fn.Name()) && !isListed {
				t.Errorf("add %s to api, or to unfollowed", fn.FullName())
			}
		}
	}
}
