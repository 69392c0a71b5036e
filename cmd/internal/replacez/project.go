package replacez

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A project is the module or workspace whose replace directives are in force.
type project struct {
	root      string
	workspace bool
	file      string // the path of go.mod or go.work
}

func findProject(ctx context.Context, dir string) (project, error) {
	var env struct{ GOMOD, GOWORK, GOFLAGS string }
	if err := (project{root: dir}).query(ctx, &env, "env", "-json", "GOMOD", "GOWORK", "GOFLAGS"); err != nil {
		return project{}, err
	}
	switch {
	case strings.Contains(env.GOFLAGS, "-modfile"):
		return project{}, errors.New("GOFLAGS has -modfile, and replace-z edits only go.mod or go.work: run it without that flag")
	case env.GOWORK != "" && env.GOWORK != "off":
		return project{root: filepath.Dir(env.GOWORK), workspace: true, file: env.GOWORK}, nil
	case env.GOMOD == "" || env.GOMOD == os.DevNull:
		return project{}, errors.New("there is no go.mod here or above: run replace-z in the module of your program")
	}
	return project{root: filepath.Dir(env.GOMOD), file: env.GOMOD}, nil
}

// verb is the go command that edits and vendors the project.
func (p project) verb() string {
	if p.workspace {
		return "work"
	}
	return "mod"
}

// copyPath is where the copy goes, as the directive has it. A workspace has its own,
// because it may share a folder with a module and select another version.
func (p project) copyPath() string {
	if p.workspace {
		return "./third_party/ristretto-memyard-work"
	}
	return "./third_party/ristretto-memyard"
}

func (p project) copyDir() string { return filepath.Join(p.root, p.copyPath()) }

func (p project) sumFile() string {
	if p.workspace {
		return p.file + ".sum"
	}
	return filepath.Join(p.root, "go.sum")
}

// modFlag makes the go command look past a vendor folder, which lacks compat/z. In a
// module it may also add the requirements and sums that compat/z needs.
func (p project) modFlag() string {
	if p.workspace {
		return "-mod=readonly"
	}
	return "-mod=mod"
}

// vendored reports whether there is a vendor folder that the project's builds use.
func (p project) vendored() bool {
	list, err := os.ReadFile(filepath.Join(p.root, "vendor", "modules.txt"))
	return err == nil && bytes.HasPrefix(list, []byte("## workspace")) == p.workspace
}

func (p project) goCommand(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = p.root
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// query runs a go command and decodes the JSON that it prints into result.
func (p project) query(ctx context.Context, result any, args ...string) error {
	out, err := p.goCommand(ctx, args...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, result)
}

func (p project) edit(ctx context.Context, flag string) error {
	_, err := p.goCommand(ctx, p.verb(), "edit", flag)
	return err
}

// A module is as "go list -m" describes it.
type module struct {
	Path, Version, Dir string
	Main               bool
	Replace            *module
	Error              *struct{ Err string }
}

// String names the module as "go mod edit" takes it.
func (m module) String() string { return strings.TrimSuffix(m.Path+"@"+m.Version, "@") }

// find returns the module that the build selects for a path, or nil.
func (p project) find(ctx context.Context, path string) (*module, error) {
	var m module
	if err := p.query(ctx, &m, "list", p.modFlag(), "-m", "-e", "-json", path); err != nil {
		return nil, err
	}
	if m.Version == "" && !m.Main {
		return nil, nil
	}
	if m.Error != nil {
		return nil, errors.New(m.Error.Err)
	}
	return &m, nil
}

type directive struct{ Old, New module }

// directives returns the replace directives for ristretto in the project's file.
func (p project) directives(ctx context.Context) (found []directive, err error) {
	var file struct{ Replace []directive }
	err = p.query(ctx, &file, p.verb(), "edit", "-json")
	for _, d := range file.Replace {
		if d.Old.Path == ristretto {
			found = append(found, d)
		}
	}
	return found, err
}
