package repocheck

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pages returns the text of the README and of every page under docs, by path.
func pages(t *testing.T) map[string]string {
	found := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are well formed
		for _, path := range paths {
			found[path] = readFile(t, path)
		}
	}
	return found
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var (
	goSample = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	printed  = regexp.MustCompile(`Println\(.*\) // (.*\n)`)
)

const samplesDir = "./test/repocheck/testdata/"

// A page's frame declares what its samples take for granted, and has the word
// SAMPLE where each of them goes. A sample that is a whole program needs no place: it
// is run, and must print what the comment on its Println says.
func TestSamplesCompile(t *testing.T) {
	if work := strings.TrimSpace(goTool(t, "env", "GOWORK")); work == "" || work == "off" {
		t.Skip("the samples use the libraries of the workspace's other modules")
	}
	files := map[string]string{}
	var dirs, programs []string
	for path, text := range pages(t) {
		name := strings.TrimSuffix(filepath.Base(path), ".md")
		var samples []string
		for i, match := range goSample.FindAllStringSubmatch(text, -1) {
			if strings.HasPrefix(match[1], "package main\n") {
				dir := fmt.Sprint(samplesDir, strings.ToLower(name), i)
				files[dir+"/main.go"], programs = match[1], append(programs, dir)
			} else {
				samples = append(samples, match[1])
			}
		}
		if len(samples) == 0 {
			continue
		}
		source := readFile(t, filepath.Join("testdata", "frames", name+".txt"))
		if places := strings.Count(source, "SAMPLE"); places != len(samples) {
			t.Fatalf("%s has %d samples, and its frame has places for %d", path, len(samples), places)
		}
		for _, sample := range samples {
			source = strings.Replace(source, "SAMPLE", sample, 1)
		}
		dir := samplesDir + strings.ToLower(name)
		files[dir+"/sample.go"], dirs = source, append(dirs, dir)
	}
	withSamples := overlay(t, files)
	goTool(t, append([]string{"build", withSamples}, dirs...)...)
	if len(programs) == 0 {
		t.Error("the README has no whole program")
	}
	for _, dir := range programs {
		want := printed.FindStringSubmatch(files[dir+"/main.go"])
		if got := goTool(t, "run", withSamples, dir); want == nil || got != want[1] {
			t.Errorf("%s printed %q, which its comment does not say", dir, got)
		}
	}
}

var (
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	code      = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(readFile(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %q", path, target, anchor)
			}
		}
	}
}

func TestTheREADMELinksEveryPage(t *testing.T) {
	readme := readFile(t, filepath.Join(root, "README.md"))
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // the pattern is well formed
	for _, path := range paths {
		if name := filepath.Base(path); !strings.Contains(readme, "](docs/"+name) {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}
