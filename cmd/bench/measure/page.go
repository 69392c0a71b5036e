package measure

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// Dir holds the recorded pages, seen from the root of the repository.
const Dir = "docs/benchmarks"

// Overview is the page that names the machine for all the others.
const Overview = "docs/benchmarks.md"

const sectionStart = "\n## "

// Curves are points for a plot, by side.
type Curves map[string][][2]float64

// CurvesPath names the JSON file of a case's Curves.
func CurvesPath(dir, suite, name string) string { return filepath.Join(dir, suite+"-"+name+".json") }

// ReadPage returns the sections of a suite's page by case.
func ReadPage(dir, suite string) (map[string]string, error) {
	page, err := os.ReadFile(filepath.Join(dir, suite+".md"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sections := map[string]string{}
	for _, section := range strings.Split(strings.ReplaceAll(string(page), "\r\n", "\n"), sectionStart)[1:] {
		title, text, _ := strings.Cut(section, "\n")
		sections[title] = text
	}
	return sections, nil
}

// Record replaces one case's section of a suite's page, and keeps the sections of
// the suite's other cases.
func (r *Report) Record(dir string, suite Suite, name string) error {
	sections, err := ReadPage(dir, suite.Name)
	if err != nil {
		return err
	}
	sections[name] = "\n" + strings.TrimSuffix(r.Markdown(), "\n")

	page := fmt.Appendf(nil, "# Benchmarks: %s\n\nThis page is generated. [Benchmarks](../benchmarks.md) gives the machine and the method, and says how to read a table.\n", suite.Name)
	for _, c := range suite.Cases {
		if text, ok := sections[c.Name]; ok {
			page = append(page, sectionStart+c.Name+"\n"+text...)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, suite.Name+".md"), page, 0o666); err != nil || r.Curves == nil {
		return err
	}
	points, err := json.Marshal(r.Curves)
	if err != nil {
		return err
	}
	return os.WriteFile(CurvesPath(dir, suite.Name, name), append(points, '\n'), 0o666)
}

var machineLine = regexp.MustCompile(`(?m)^Measured on [^\r\n]*`)

// RecordMachine rewrites the line of a page that names the machine and the versions of Go. other may be nil.
func RecordMachine(path string, other *Toolchain) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !machineLine.Match(page) {
		return fmt.Errorf("%s has no line that matches %q", path, machineLine)
	}
	line := fmt.Appendf(nil, "Measured on %d cores of %s, %s/%s, with %s", runtime.NumCPU(), cpuid.CPU.BrandName, runtime.GOOS, runtime.GOARCH, runtime.Version())
	if other != nil {
		line = fmt.Appendf(line, ", and with %s as the second version", other.Version)
	}
	return os.WriteFile(path, machineLine.ReplaceAllLiteral(page, append(line, '.')), 0o666)
}
