package stored

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memyard/memyard/internal/testkit"
)

const service = `package main

import ("context"; "errors"; "io/fs"; "log"; "os"; "time"; "github.com/memyard/memyard/offcache")

type Login struct{ %s int }

func queryDatabase(context.Context, string) (Login, error) { log.Println("queried"); return Login{}, nil }

func main() {
	for range 2 {
		if err := serve(context.Background(), os.Args[1], "token"); err != nil {
			log.Fatal(err)
		}
	}
}

func serve(ctx context.Context, path, token string) error {
%s
	_ = login
	return err
}`

// Each program starts twice. The first start has no file, or one of the type before, and the second is warm.
func TestTheCachesSampleStartsColdAfterAFieldIsAdded(t *testing.T) {
	needGo(t)
	sample := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/offcache.md")))[1]
	dir := t.TempDir()
	for coldStarts, fields := range []string{"Visits", "Visits, Failures"} {
		overlay := overlayWith(t, "testdata/service/main.go", fmt.Sprintf(service, fields, sample))
		out := goTool(t, "run", "-overlay", overlay, "./testdata/service", filepath.Join(dir, "cache"))
		if strings.Count(out, "queried") != 1 || strings.Count(out, ".Failures is new") != coldStarts {
			t.Errorf("with the fields %s:\n%s", fields, out)
		}
	}
}

// overlayWith returns the argument of -overlay that gives the go command one more file.
func overlayWith(t *testing.T, path, text string) string {
	source, overlay := filepath.Join(t.TempDir(), "source.go"), filepath.Join(t.TempDir(), "overlay.json")
	check(os.WriteFile(source, []byte(text), 0o600))
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": map[string]string{path: source}})), 0o600))
	return overlay
}

func needGo(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || testkit.IsEmulated() || testing.Short() {
		t.Skip("it builds programs")
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}
