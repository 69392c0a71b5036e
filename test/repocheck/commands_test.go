package repocheck

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/memprof"
)

// A command is a line of a page's sh block, or one after "$ " in a console block.
type command struct {
	page, text string
	prints     []string // the lines below it in a console block
}

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```(sh|console)\n(.*?)^ *```$")
	comment    = regexp.MustCompile(`\s+# .*`)
)

func commandsOf(path, text string) (found []command) {
	for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(block[2]) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			switch {
			case line == "":
			case prompted || block[1] == "sh":
				found = append(found, command{page: filepath.Base(path), text: comment.ReplaceAllString(line, "")})
			default:
				last := &found[len(found)-1]
				last.prints = append(last.prints, line)
			}
		}
	}
	return found
}

type treatment int

const (
	inClone     treatment = iota // run it at the root of the repository
	inService                    // run it in a module of the user's, beside a clone
	flagsOnly                    // it takes long, so run it in the clone with -h added, which checks its arguments
	leftToOther                  // another check runs it, or it changes the machine
)

// treatments says what is done with a command. The first pattern that matches decides.
var treatments = []struct {
	pattern string
	treatment
}{
	{`^go run \./(cmd/memyard compare|test/soak)\b`, flagsOnly},
	{`^go run (-tags \S+ )?\./cmd/bench\b`, leftToOther},              // the benchmarks
	{`^go test |^go run -tags jemalloc |^\.ci/`, leftToOther},         // .ci/run
	{`^git |^go mod |^go run \.$|go get |^memyard repl`, leftToOther}, // .ci/full install and badger
	{`^go tool pprof `, leftToOther},                                  // memprof's tests
	{`^(MEMYARD=\S+ )?go (run|install) \./`, inClone},
	{`^(curl|memyard|memvet|go vet|go -C|MEMYARD=\S+ go test) `, inService},
}

func treatmentOf(text string) (_ treatment, known bool) {
	for _, each := range treatments {
		if regexp.MustCompile(each.pattern).MatchString(text) {
			return each.treatment, true
		}
	}
	return 0, false
}

// A terminal runs commands as a user would, who has a clone, a module beside it, and a
// service that serves profiles.
type terminal struct {
	clone, service string
	env            []string
	standIns       *strings.Replacer // for what a page leaves to the reader
}

func newTerminal(t *testing.T) terminal {
	home := t.TempDir()
	bin, service := filepath.Join(home, "bin"), filepath.Join(home, "service")
	clone, err := filepath.Abs(root)
	if err == nil {
		err = os.Symlink(clone, filepath.Join(home, "memyard"))
	}
	if err == nil {
		err = os.CopyFS(service, os.DirFS("testdata/service"))
	}
	if err != nil {
		t.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.Handle("/debug/pprof/offheap", memprof.Handler())
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	inService := func(name string) string { return "'" + filepath.Join(service, name) + "'" }
	return terminal{
		clone: clone, service: service,
		env: append(os.Environ(), "GOBIN="+bin, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "GOWORK=", "no_proxy=*"),
		standIns: strings.NewReplacer("http://localhost:6060", server.URL, "seconds=30", "seconds=1",
			"big.txt", inService("main.go"), "more.txt", inService("go.mod"), "sorted.txt", inService("sorted.txt")),
	}
}

var address = regexp.MustCompile(`0x[0-9a-f]+`)

func (term terminal) run(t *testing.T, c command, how treatment) {
	line, dir := term.standIns.Replace(c.text), term.clone
	switch how {
	case inService:
		dir = term.service
		line = strings.Replace(line, "curl ", "curl --fail ", 1)
	case flagsOnly:
		line += " -h"
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = dir, term.env
	out, err := cmd.CombinedOutput()
	// A command whose output is shown may be meant to fail. The page may cut that output.
	if err != nil && c.prints == nil {
		t.Errorf("%s: %s: %v\n%s", c.page, c.text, err, out)
	}
	rest := address.ReplaceAllString(string(out), "0x")
	for _, want := range c.prints {
		var found bool
		if _, rest, found = strings.Cut(rest, address.ReplaceAllString(want, "0x")); !found {
			t.Errorf("%s: %s does not print %q:\n%s", c.page, c.text, want, out)
			return
		}
	}
}

func TestCommandsWorkAsWritten(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" || testkit.IsEmulated() || testing.Short() {
		t.Skip("the pages show the output on Linux on 64 bits, and one kind of build is enough")
	}
	for _, program := range []string{"go", "sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	term, texts := newTerminal(t), pages(t)
	var done []string
	// The README sorts first, and installs what the other pages use.
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		for _, c := range commandsOf(path, texts[path]) {
			switch how, known := treatmentOf(c.text); {
			case !known:
				t.Errorf("%s: add %q to treatments", c.page, c.text)
			case how != leftToOther && !slices.Contains(done, c.text):
				term.run(t, c, how)
				done = append(done, c.text)
			}
		}
	}
	if len(done) == 0 {
		t.Error("no command was run")
	}
}

var (
	inlineCommand = regexp.MustCompile("`((?:go |\\.ci/)[^`]*)`")
	namedPath     = regexp.MustCompile(`(?:^| )(\./[\w/-]+|\.ci/[\w-]+)`)
)

// This covers the commands that are not run, and those inside sentences.
func TestCommandsNameWhatExists(t *testing.T) {
	for path, text := range pages(t) {
		commands := commandsOf(path, text)
		for _, match := range inlineCommand.FindAllStringSubmatch(text, -1) {
			commands = append(commands, command{text: match[1]})
		}
		for _, c := range commands {
			for _, match := range namedPath.FindAllStringSubmatch(c.text, -1) {
				if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
					t.Errorf("%s: %s: %v", path, c.text, err)
				}
			}
			if step, ok := strings.CutPrefix(c.text, ".ci/full "); ok && !strings.Contains(readFile(t, root+"/.ci/full"), "\ncheck_"+step+"()") {
				t.Errorf("%s: .ci/full has no step %q", path, step)
			}
		}
	}
}
