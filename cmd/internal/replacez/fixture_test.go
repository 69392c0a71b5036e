package replacez

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// The environment that TestMain changes, for the test that builds the real compat/z.
var realEnv = map[string]string{}

// TestMain serves mocks from a folder, as a module proxy. The module cache is a
// temporary one, so that no mock can pass for the real module later.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "replacez")
	must(err)
	defer os.RemoveAll(dir)
	proxy := filepath.Join(dir, "proxy")
	for _, version := range []string{"v2.1.0", "v2.2.0", "v2.4.2", "v2.5.0"} {
		publish(proxy, ristretto, version, mock())
	}
	for _, version := range []string{"v0.1.0", "v0.1.1"} {
		publish(proxy, "example.com/sys", version, tree{"go.mod": goMod("example.com/sys")})
	}
	publish(proxy, oldRistretto, "v0.1.1", tree{"go.mod": goMod(oldRistretto)})
	stub, err := os.ReadFile("testdata/stub/z.go")
	must(err)
	publish(proxy, memyard, "v0.1.0", tree{"go.mod": goMod(memyard), "compat/z/z.go": stub})
	publish(proxy, memyard, "v0.2.0", tree{"go.mod": goMod(memyard, "require example.com/sys v0.1.1"), "compat/z/z.go": stub})
	for name, value := range map[string]string{
		"GOPROXY": "file:///" + strings.TrimPrefix(filepath.ToSlash(proxy), "/"), "GOMODCACHE": filepath.Join(dir, "cache"),
		"GOFLAGS": "-modcacherw -buildvcs=false", "GOSUMDB": "off", "GONOPROXY": "none", "GOWORK": "",
	} {
		realEnv[name] = os.Getenv(name)
		must(os.Setenv(name, value))
	}
	m.Run()
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func goMod(path string, lines ...string) []byte {
	return []byte("module " + path + "\n\ngo 1.26.0\n\n" + strings.Join(lines, "\n") + "\n")
}

func mock() tree {
	files, err := readTree("testdata/mock")
	must(err)
	files["go.mod"] = goMod(ristretto)
	return files
}

func publish(proxy, path, version string, files tree) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, contents := range files {
		f, err := w.Create(path + "@" + version + "/" + name)
		must(err)
		_, err = f.Write(contents)
		must(err)
	}
	must(w.Close())
	must(tree{
		version + ".zip": archive.Bytes(), version + ".mod": files["go.mod"], version + ".info": []byte(`{"Version": "` + version + `"}`),
	}.write(filepath.Join(proxy, path, "@v")))
}

// A user has a program that imports ristretto, in a folder with an awkward name.
type user struct {
	*testing.T
	dir string
}

func requires(version string) string {
	return "require " + ristretto + " " + version + "\nrequire " + memyard + " v0.1.0"
}

func newUser(t *testing.T, goModLines ...string) user {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("there is no go command")
	}
	temp, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	u := user{t, filepath.Join(temp, "Jo's work", "my app")}
	must(tree{
		"go.mod":      goMod("example.com/app", goModLines...),
		"main.go":     []byte("package main\n\nimport _ \"" + ristretto + "\"\n\nfunc main() {}\n"),
		"sub/note.md": nil,
	}.write(u.dir))
	return u
}

func (u user) at(dir string) user { return user{u.T, filepath.Join(u.dir, dir)} }

func (u user) goCommand(args ...string) string {
	u.Helper()
	out, err := project{root: u.dir}.goCommand(u.Context(), args...)
	if err != nil {
		u.Fatal(err)
	}
	return string(out)
}

// replaces runs the command, which must succeed and print each of want. So must a dry run before it, which changes nothing.
func (u user) replaces(want ...string) string {
	u.Helper()
	var plan, out strings.Builder
	before := u.snapshot()
	if err := DryRun(u.Context(), u.dir, &plan); err != nil {
		u.Fatal(err)
	}
	u.isAs(before)
	if err := Run(u.Context(), u.dir, &out); err != nil {
		u.Fatal(err)
	}
	if strings.Contains(plan.String(), "replace-z would") != strings.Contains(out.String(), "is now on memyard") {
		u.Errorf("the dry run printed:\n%s\nand the run:\n%s", &plan, &out)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			u.Errorf("want %q in:\n%s", text, &out)
		}
	}
	return out.String()
}

// isRefused runs the command, which must fail with want and change nothing.
func (u user) isRefused(want string) {
	u.Helper()
	before := u.snapshot()
	var out strings.Builder
	if err := Run(u.Context(), u.dir, &out); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
		u.Errorf("got the error %v and the output %q, want %q", err, &out, want)
	}
	u.isAs(before)
}

// snapshot returns every file and folder in the user's folder and beside it.
func (u user) snapshot() tree {
	files := tree{}
	must(filepath.WalkDir(filepath.Dir(u.dir), func(name string, entry fs.DirEntry, err error) error {
		if files[name] = nil; err == nil && !entry.IsDir() {
			files[name], err = os.ReadFile(name)
		}
		return err
	}))
	return files
}

func (u user) isAs(before tree) {
	u.Helper()
	if now := u.snapshot(); !maps.EqualFunc(before, now, bytes.Equal) {
		u.Errorf("the files changed; before: %q\nnow: %q", slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(now)))
	}
}

func (u user) isOnMemyard(want bool) {
	u.Helper()
	if deps := u.goCommand("list", "-deps", "."); strings.Contains(deps, memyard+"/compat/z") != want {
		u.Errorf("on memyard should be %t, and the program imports:\n%s", want, deps)
	}
}

func (u user) read(file string) string {
	text, err := os.ReadFile(filepath.Join(u.dir, file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		u.Fatal(err)
	}
	return string(text)
}

// undoes pastes the commands that a run printed into a shell.
func (u user) undoes(printed string) {
	u.Helper()
	if runtime.GOOS == "windows" {
		u.Skip("the rest needs sh")
	}
	_, script, _ := strings.Cut(printed, "To undo:\n")
	cmd := exec.CommandContext(u.Context(), "sh", "-ec", script)
	cmd.Dir = u.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		u.Fatalf("%s%v: %s", script, err, out)
	}
}
