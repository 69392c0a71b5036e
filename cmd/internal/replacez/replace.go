package replacez

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

const (
	ristretto    = "github.com/dgraph-io/ristretto/v2"
	oldRistretto = "github.com/dgraph-io/ristretto"
	memyard      = "github.com/memyard/memyard"
)

// handled matches the releases whose memory API compat/z has, and later patches of
// them. Another release might compile and yet behave differently.
var handled = regexp.MustCompile(`^v2\.[2-4]\.`)

const handledRange = "v2.2 to v2.4"

// receiptFile marks a folder as a copy that this package made, and so may replace.
const receiptFile = "memyard-replace-z.json"

// A receipt holds what it takes to undo a run.
type receipt struct {
	Replaces  string // ristretto, at the version that the directive names
	Displaced string `json:",omitempty"` // where the user's own directive for that version led
	Workspace bool   `json:",omitempty"`
	Fork      string `json:",omitempty"` // what was copied, if it was not ristretto itself
}

func readReceipt(dir string) (r receipt, ok bool) {
	text, err := os.ReadFile(filepath.Join(dir, receiptFile))
	ok = err == nil && json.Unmarshal(text, &r) == nil
	return r, ok
}

// Run puts the module or workspace around dir on compat/z, and writes to out what it
// did and how to undo it. If it fails, it leaves the files as they were.
func Run(ctx context.Context, dir string, out io.Writer) error { return run(ctx, dir, out, false) }

// DryRun writes to out what Run would do, and leaves the files as they were. It makes
// Run's checks, up to building the copy.
func DryRun(ctx context.Context, dir string, out io.Writer) error { return run(ctx, dir, out, true) }

func run(ctx context.Context, dir string, out io.Writer, dry bool) error {
	p, err := findProject(ctx, dir)
	if err != nil {
		return err
	}
	var changes journal
	result, err := replace(ctx, p, &changes, dry)
	if err != nil {
		if failure := changes.rollBack(); failure != nil {
			return fmt.Errorf("%w\nSome changes in %s could not be taken back: %w", err, p.root, failure)
		}
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	_, err = io.WriteString(out, result.describe(dir))
	if dry { // finding the source may have brought go.mod and go.sum up to date
		return errors.Join(err, changes.rollBack())
	}
	return errors.Join(err, changes.commit())
}

func replace(ctx context.Context, p project, changes *journal, dry bool) (result, error) {
	if err := errors.Join(changes.protectFile(p.file), changes.protectFile(p.sumFile())); err != nil {
		return result{}, err
	}
	// An error here may come from a directive whose copy is gone, which the next step removes.
	if m, err := p.find(ctx, ristretto); err == nil && m != nil {
		if done, ok := earlierResult(m); ok {
			return done, nil
		}
	}
	if err := dropStaleDirectives(ctx, p); err != nil {
		return result{}, err
	}
	source, err := findSource(ctx, p)
	if err != nil {
		return result{}, err
	}
	files, err := readTree(source.Dir)
	if err != nil {
		return result{}, err
	}
	if err := rewrite(files); err != nil {
		return result{}, fmt.Errorf("cannot handle %s: %w", source, err)
	}
	r, err := newReceipt(ctx, p, source)
	if err != nil || dry {
		return result{project: p, receipt: r, planned: true}, err
	}
	return result{project: p, receipt: r}, install(ctx, p, files, r, changes)
}

// earlierResult reports whether m is replaced by a copy already. In a workspace, that
// copy may belong to one of its modules.
func earlierResult(m *module) (result, bool) {
	if m.Replace == nil {
		return result{}, false
	}
	r, ok := readReceipt(m.Replace.Dir)
	p := project{root: filepath.Dir(filepath.Dir(m.Replace.Dir)), workspace: r.Workspace}
	return result{project: p, receipt: r, earlier: true}, ok && r.Replaces == m.String()
}

// dropStaleDirectives takes back the directive of an earlier run that is no longer in
// force, because ristretto was upgraded or the copy was deleted.
func dropStaleDirectives(ctx context.Context, p project) error {
	r, ours := readReceipt(p.copyDir())
	if !ours && exists(p.copyDir()) {
		return fmt.Errorf("%s is in the way, and has no %s to show that replace-z made it: move it", p.copyDir(), receiptFile)
	}
	directives, err := p.directives(ctx)
	for _, d := range directives {
		if d.New.Path == p.copyPath() {
			r.Replaces = d.Old.String()
			err = errors.Join(err, p.edit(ctx, r.undoFlag()))
		}
	}
	return err
}

// undoFlag is the flag of "go mod edit" that takes the directive back.
func (r receipt) undoFlag() string {
	if r.Displaced != "" {
		return "-replace=" + r.Replaces + "=" + r.Displaced
	}
	return "-dropreplace=" + r.Replaces
}

// findSource returns the ristretto in use, downloaded, if the project can be put on compat/z.
func findSource(ctx context.Context, p project) (*module, error) {
	source, err := p.find(ctx, ristretto)
	if err != nil {
		return nil, err
	}
	if source == nil {
		if old, _ := p.find(ctx, oldRistretto); old != nil { // an error would have shown above
			return nil, fmt.Errorf("cannot handle %s: replace-z knows %s, %s. Upgrade it, or the Badger that requires it", old, ristretto, handledRange)
		}
		return nil, fmt.Errorf("%s does not depend on %s, so there is nothing to replace", p.file, ristretto)
	}
	if source.Main {
		return nil, errors.New("ristretto is a main module here, which cannot be replaced: run replace-z in a module that depends on it, with GOWORK=off")
	}
	inUse := source
	if source.Replace != nil && source.Replace.Path == ristretto {
		inUse = source.Replace
	}
	if !handled.MatchString(inUse.Version) {
		return nil, fmt.Errorf("cannot handle %s: replace-z knows %s. Move to one of those, or try a newer memyard", inUse, handledRange)
	}
	if m, err := p.find(ctx, memyard); err != nil {
		return nil, err
	} else if m == nil {
		return nil, fmt.Errorf("%s does not require memyard. With a clone of it in ../memyard, first run:\n"+
			"  go mod edit -require %[2]s@v0.0.0 -replace %[2]s=../memyard\n"+
			"Or, if Go can fetch it:\n  go get %[2]s@main", p.file, memyard)
	}
	// Listing a package downloads its module and checks it against go.sum.
	var z struct{ Module module }
	err = p.query(ctx, &z, "list", p.modFlag(), "-find", "-json=Module", ristretto+"/z")
	return &z.Module, err
}

func newReceipt(ctx context.Context, p project, source *module) (receipt, error) {
	r := receipt{Replaces: source.String(), Workspace: p.workspace}
	if source.Replace != nil && source.Replace.Path != ristretto {
		r.Fork = source.Replace.String()
	}
	// A directive for every version can stay, since one that names a version wins.
	directives, err := p.directives(ctx)
	for _, d := range directives {
		if d.Old.Version == source.Version {
			r.Displaced = d.New.String()
		}
	}
	return r, err
}

// install writes the copy, points the project at it and checks that it compiles.
func install(ctx context.Context, p project, files tree, r receipt, changes *journal) error {
	text, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	files[receiptFile] = append(text, '\n')
	if err := changes.vacate(p.copyDir()); err != nil {
		return err
	}
	if err := files.write(p.copyDir()); err != nil {
		return err
	}
	if err := p.edit(ctx, "-replace="+r.Replaces+"="+p.copyPath()); err != nil {
		return err
	}
	m, err := p.find(ctx, ristretto)
	if err != nil {
		return err
	}
	if m == nil || m.Replace == nil || m.Replace.Path != p.copyPath() {
		return fmt.Errorf("the build does not take the new directive for %s: run go mod tidy, and then try again", r.Replaces)
	}
	// Naming compat/z makes the go command raise the project's requirements to memyard's.
	if _, err := p.goCommand(ctx, "build", p.modFlag(), ristretto+"/z", memyard+"/compat/z"); err != nil {
		return fmt.Errorf("cannot handle %s: the edited copy does not build\n%w", r.Replaces, err)
	}
	if !p.vendored() {
		return nil
	}
	if err := changes.vacate(filepath.Join(p.root, "vendor")); err != nil {
		return err
	}
	_, err = p.goCommand(ctx, p.verb(), "vendor")
	return err
}
