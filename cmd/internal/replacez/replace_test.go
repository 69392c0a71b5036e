package replacez

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const copyPath = "third_party/ristretto-memyard"

func TestReplaceTwiceThenUndo(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.2.0"))
	u.at("sub").replaces("v2.2.0 is now on memyard")
	u.goCommand("mod", "tidy")
	u.isOnMemyard(true)

	before := u.snapshot()
	printed := u.at("sub").replaces("on memyard already")
	u.isAs(before)

	u.at("sub").undoes(printed)
	u.isOnMemyard(false)
	if mod := u.read("go.mod"); strings.Contains(mod, "memyard") || exists(filepath.Join(u.dir, copyPath)) {
		t.Errorf("the copy is left, or a trace in go.mod:\n%s", mod)
	}
}

// A requirement that was added by hand can leave another below what memyard needs.
func TestRequirementsAreRaised(t *testing.T) {
	t.Parallel()
	u := newUser(t, "require "+ristretto+" v2.2.0", "require "+memyard+" v0.2.0", "require example.com/sys v0.1.0")
	u.replaces()
	if mod := u.read("go.mod"); !strings.Contains(mod, "example.com/sys v0.1.1") {
		t.Errorf("go.mod is:\n%s", mod)
	}
	u.isOnMemyard(true)
}

func TestUpgradeAndLostCopy(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.2.0"))
	u.replaces()
	u.goCommand("get", ristretto+"@v2.5.0")
	u.isOnMemyard(false)
	u.isRefused("cannot handle " + ristretto + "@v2.5.0")

	u.goCommand("get", ristretto+"@v2.4.2")
	u.replaces("v2.4.2 is now on memyard")
	if entries, _ := os.ReadDir(filepath.Join(u.dir, "third_party")); len(entries) != 1 || strings.Contains(u.read("go.mod"), "v2.2.0") {
		t.Errorf("the old run left something in %v or in:\n%s", entries, u.read("go.mod"))
	}

	must(os.RemoveAll(filepath.Join(u.dir, "third_party")))
	u.replaces("v2.4.2 is now on memyard")
	u.isOnMemyard(true)
}

func TestRefusalsChangeNothing(t *testing.T) {
	t.Parallel()
	forked := requires("v2.2.0") + "\nreplace " + ristretto + " => ../fork"
	for name, c := range map[string]struct {
		goMod string
		files tree // beside a copy of the mock
		want  string
	}{
		"too old":           {requires("v2.1.0"), nil, "cannot handle " + ristretto + "@v2.1.0"},
		"replaced by newer": {requires("v2.2.0") + "\nreplace " + ristretto + " => " + ristretto + " v2.5.0", nil, "@v2.5.0"},
		"before v2":         {"require " + oldRistretto + " v0.1.1", nil, "cannot handle " + oldRistretto + "@v0.1.1"},
		"no ristretto":      {"", nil, "nothing to replace"},
		"no memyard":        {"require " + ristretto + " v2.2.0", nil, "go mod edit -require " + memyard + "@v0.0.0 -replace " + memyard + "=../memyard"},
		"broken go.mod":     {"requier", nil, "requier"},
		"folder taken":      {requires("v2.2.0"), tree{"my app/" + copyPath + "/mine.txt": nil}, "in the way"},
		"new API":           {forked, tree{"fork/z/mmap.go": []byte("package z\nfunc (*Buffer) Shrink() {}")}, "Buffer.Shrink"},
		"private field":     {forked, tree{"fork/z/more.go": []byte("package z\nvar _ = Buffer{}.offset")}, "does not build"},
		"vendoring fails": {requires("v2.2.0"), tree{
			"my app/vendor/modules.txt": nil, "my app/more.go": []byte("package main\nimport _ \"example.com/missing\""),
		}, "go mod vendor"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, c.goMod)
			must(mock().write(u.at("../fork").dir))
			must(c.files.write(u.at("..").dir))
			u.isRefused(c.want)
		})
	}
}

func TestModfileIsRefused(t *testing.T) {
	t.Setenv("GOFLAGS", "-modfile=other.mod")
	newUser(t, requires("v2.2.0")).isRefused("-modfile")
}

// stopOnceThere is a context that is cancelled from the moment that a file exists.
type stopOnceThere struct {
	context.Context
	stop func()
	file string
}

func (c stopOnceThere) Done() <-chan struct{} {
	if exists(c.file) {
		c.stop()
	}
	return c.Context.Done()
}

func TestInterruptChangesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.2.0"))
	before := u.snapshot()
	ctx, stop := context.WithCancel(t.Context())
	if err := Run(stopOnceThere{ctx, stop, u.at(copyPath).dir}, u.dir, io.Discard); err == nil || ctx.Err() == nil {
		t.Errorf("got %v", err)
	}
	u.isAs(before)
}

func TestExistingReplace(t *testing.T) {
	t.Parallel()
	for name, old := range map[string]string{"every version": ristretto, "this version": ristretto + " v2.2.0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			line := old + ` => "../my fork"`
			u := newUser(t, requires("v2.2.0"), "replace "+line)
			fork := mock()
			fork["patch.go"], fork[".git/HEAD"], fork["tools/go.mod"] = []byte("package ristretto"), []byte("x"), goMod("tools")
			must(fork.write(u.at("../my fork").dir))

			printed := u.replaces("your replacement, ../my fork,")
			u.isOnMemyard(true)
			if u.read(copyPath+"/patch.go") == "" || u.read(copyPath+"/.git/HEAD")+u.read(copyPath+"/tools/go.mod") != "" {
				t.Error("the copy should have the fork's code, and nothing else")
			}
			u.undoes(printed)
			if mod := u.read("go.mod"); !strings.Contains(mod, line) || strings.Contains(mod, copyPath) {
				t.Errorf("the user's directive is not back:\n%s", mod)
			}
		})
	}
}

func TestVendor(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.4.2"))
	u.goCommand("get", ristretto+"@v2.4.2", memyard+"/compat/z@v0.1.0")
	u.goCommand("mod", "vendor")
	printed := u.replaces("vendor folder was made anew")
	u.isOnMemyard(true)
	if u.read("vendor/"+ristretto+"/"+forwardersFile) == "" {
		t.Error("the vendor folder has the stock z")
	}
	u.replaces("already")
	u.undoes(printed)
	u.isOnMemyard(false)
}

func TestVendoredWorkspace(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.2.0"))
	top := u.at("..")
	// The workspace selects a later version than the module does.
	must(tree{"other/go.mod": goMod("example.com/other", requires("v2.4.2"))}.write(top.dir))
	top.goCommand("work", "init", "my app", "other")
	top.goCommand("work", "vendor")
	mod := u.read("go.mod")

	u.replaces("v2.4.2 is now on memyard", "go.work points there", "GOWORK=off")
	u.isOnMemyard(true)
	u.undoes(u.replaces("already"))
	u.isOnMemyard(false)
	if u.read("go.mod") != mod || strings.Contains(top.read("go.work"), "replace") {
		t.Errorf("go.mod is:\n%s\ngo.work is:\n%s", u.read("go.mod"), top.read("go.work"))
	}
}

func TestWorkspaceAroundAReplacedModule(t *testing.T) {
	t.Parallel()
	u := newUser(t, requires("v2.2.0"))
	u.replaces()
	u.at("..").goCommand("work", "init", "my app")
	u.replaces("already", "go mod edit")
}

func TestOnTheRealPackage(t *testing.T) {
	for name, value := range realEnv {
		if name != "GOWORK" {
			t.Setenv(name, value)
		}
	}
	u := newUser(t, "require "+ristretto+" v2.2.0", "replace "+ristretto+" => ../mock")
	checkout, err := filepath.Abs("../../..")
	must(err)
	must(mock().write(u.at("../mock").dir))
	must(tree{"main.go": []byte(`package main

import ("fmt"; "os"; "` + ristretto + `"; "` + ristretto + `/z")

func main() {
	for range 2 {
		tree, _ := z.OpenTree("tree")
		data := tree.Contents()
		fmt.Print(len(data), data[0], data[4000], " ")
		data[0]++
		tree.Wipe()
		data[4000]++
		tree.Close()
	}
	info, _ := os.Stat("tree")
	fmt.Print(info.Size(), ristretto.Manual())
}`)}.write(u.dir))
	u.goCommand("work", "init", ".", checkout)
	u.replaces()
	// The tree sees all its file but the padding and one byte, and the file does not grow.
	if got, want := u.goCommand("run", "."), "4087 0 0 4087 0 1 4096 true"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
