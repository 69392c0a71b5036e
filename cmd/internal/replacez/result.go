package replacez

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// A result is the state in which a successful run leaves a project.
type result struct {
	project
	receipt
	earlier bool // an earlier run did the work
	planned bool // a dry run has left the work undone
}

// describe is the report for a user whose shell is in dir.
func (r result) describe(dir string) string {
	if r.planned {
		return r.describePlan()
	}
	var b strings.Builder
	if r.earlier {
		fmt.Fprintf(&b, "%s is on memyard already, through %s.\n", r.Replaces, r.copyPath())
	} else {
		fmt.Fprintf(&b, "%s is now on memyard.\n", r.Replaces)
		fmt.Fprintf(&b, "  %s is an edited copy of it, and go.%s points there. Commit both.\n", r.copyPath(), r.verb())
		if r.vendored() {
			b.WriteString("  The vendor folder was made anew.\n")
		}
	}
	if r.Fork != "" {
		fmt.Fprintf(&b, "  The copy is of your replacement, %s, without its changes to z's memory code.\n", r.Fork)
	}
	if r.workspace {
		b.WriteString("  Only builds in the workspace use it. For a module alone, run replace-z there with GOWORK=off.\n")
	}
	b.WriteString("\nz now frees memory as it does with jemalloc: see docs/migrating-from-z.md in memyard.\n")
	b.WriteString("Run replace-z again after upgrading ristretto. Until then, builds get the stock z.\n")
	fmt.Fprintf(&b, "\nTo undo:\n  %s\n", strings.Join(r.undoCommands(dir), "\n  "))
	return b.String()
}

func (r result) describePlan() string {
	var b strings.Builder
	source := r.Replaces
	if r.Fork != "" {
		source = "your replacement, " + r.Fork + ","
	}
	fmt.Fprintf(&b, "Nothing was changed. To put %s on memyard, replace-z would, in %s:\n", r.Replaces, r.root)
	fmt.Fprintf(&b, "  write an edited copy of %s to %s\n", source, r.copyPath())
	fmt.Fprintf(&b, "  go %s edit %s\n", r.verb(), quote("-replace="+r.Replaces+"="+r.copyPath()))
	b.WriteString("  check that the copy builds, which raises any requirement that is older than memyard's\n")
	if r.vendored() {
		fmt.Fprintf(&b, "  go %s vendor, which drops any edits in the vendor folder\n", r.verb())
	}
	return b.String()
}

func (r result) undoCommands(dir string) (commands []string) {
	if here, err := filepath.Abs(dir); err != nil || here != r.root {
		commands = append(commands, "cd "+quote(r.root))
	}
	remove := "rm -r "
	if runtime.GOOS == "windows" {
		remove = "rmdir /s /q "
	}
	commands = append(commands, "go "+r.verb()+" edit "+quote(r.undoFlag()), remove+filepath.Clean(r.copyPath()))
	if !r.workspace {
		commands = append(commands, "go mod tidy") // ristretto's sums may have been tidied away
	}
	if r.vendored() {
		commands = append(commands, "go "+r.verb()+" vendor")
	}
	return commands
}

var plainWord = regexp.MustCompile(`^[\w@=./:+-]+$`)

// quote makes text one word for the system's shell.
func quote(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case runtime.GOOS == "windows":
		return `"` + text + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
