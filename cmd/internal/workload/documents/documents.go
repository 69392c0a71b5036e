// Package documents holds the user's own JSON files, decoded into any, and walks them.
package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/frozen"
)

// Names of the figures.
const (
	Decoding = "decoding"
	Copying  = "frozen.Copy"
	Walking  = "a walk"
)

// Workload returns the job.
func Workload() workload.Workload {
	return workload.Workload{
		Name:    "documents",
		Summary: "hold and walk the JSON and JSON Lines files under -dir: as they are decoded, and after frozen.Copy",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error { return run(r, false) }},
			{Name: "memyard", Packages: "frozen", Run: func(r *workload.Run) error { return run(r, true) }},
		},
		SampleModule: "k8s.io/client-go@v0.37.4",
		Check: func(c workload.Config) error {
			// Reading the files once keeps the first variant from being the only one that waits for the disk.
			_, err := workload.WalkFiles(c.Dir, func(path string) (err error) {
				if isJSON(path) {
					_, err = os.ReadFile(path)
				}
				return err
			})
			return err
		},
	}
}

func run(r *workload.Run, freeze bool) (err error) {
	var found Found
	if r.Timed(Decoding, func() { found, err = Read(r.Dir) }); err != nil {
		return err
	}
	r.Progress(1, 2)
	documents := found.Documents
	if found.Documents = nil; freeze {
		if r.Timed(Copying, func() { documents, err = frozen.Copy(documents, frozen.Options{Name: "documents"}) }); err != nil {
			return err
		}
	}
	r.MeasureHeld()
	var t totals
	best := time.Duration(math.MaxInt64)
	for range 3 {
		start := time.Now()
		t = totals{}
		t.add(documents)
		best = min(best, time.Since(start))
	}
	r.Figure(Walking, best.Seconds()*1e3, "ms")
	r.Finish()
	runtime.KeepAlive(documents)

	r.Result("documents", int64(len(documents)))
	r.Result("values", t.values)
	r.Result("checksum", t.checksum)
	r.Unreadable(found.unreadable)
	r.Skipped("other_files_skipped", "files whose names do not end in "+strings.Join(extensions, ", "), found.others)
	r.Result("invalid_files_skipped", int64(len(found.invalid)))
	for _, cause := range found.invalid[:min(len(found.invalid), mostNamed)] {
		r.Note("skipped %s", cause)
	}
	if more := len(found.invalid) - mostNamed; more > 0 {
		r.Note("skipped %d more files that are not JSON", more)
	}
	if len(documents) == 0 {
		r.Note("there is no JSON file under %q, so these figures mean nothing", r.Dir)
	}
	return nil
}

const mostNamed = 10

var extensions = []string{".json", ".jsonl", ".ndjson", ".geojson"}

func isJSON(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// Found is what a directory holds.
type Found struct {
	Documents []any

	unreadable, others workload.Skipped
	invalid            []string // each file's name and what is wrong with it
}

// Read decodes every JSON or JSON Lines file under dir.
func Read(dir string) (found Found, err error) {
	found.unreadable, err = workload.WalkFiles(dir, func(path string) error {
		if !isJSON(path) {
			found.others.Add(path)
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if documents, err := decode(text); err != nil {
			found.invalid = append(found.invalid, fmt.Sprintf("%q, which is not JSON: %v", path, err))
		} else {
			found.Documents = append(found.Documents, documents...)
		}
		return nil
	})
	return found, err
}

// decode takes any number of values in a row, which covers JSON Lines.
func decode(text []byte) (documents []any, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not in UTF-8")
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(syntax.Offset, int64(len(text)))], []byte("\n")), err)
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// totals do not depend on the order in which a map is walked.
type totals struct{ values, checksum int64 }

func (t *totals) add(value any) {
	switch t.values++; v := value.(type) {
	case map[string]any:
		for key, elem := range v {
			t.addText(key)
			t.add(elem)
		}
	case []any:
		for _, elem := range v {
			t.add(elem)
		}
	case string:
		t.addText(v)
	case float64:
		t.checksum += int64(math.Float64bits(v) >> 32)
	}
}

func (t *totals) addText(s string) {
	if s != "" {
		t.checksum += int64(len(s)) * int64(s[len(s)-1])
	}
}
