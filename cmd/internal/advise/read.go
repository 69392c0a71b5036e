package advise

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/pprof/profile"
)

// maxProfileBytes is far above any real profile. It bounds the memory that a wrong file costs.
const maxProfileBytes = 256 << 20

// headBytes is how much of a file is enough to tell its kind.
const headBytes = 256

type kind int

const (
	cpuProfile   kind = iota + 1
	heapSnapshot      // what is live, and what was allocated since the program started
	heapDelta         // the difference of two snapshots, from "?seconds=N"
)

// load reads a CPU or heap profile, gzipped or not.
func load(path string) (*profile.Profile, kind, error) {
	f, err := os.Open(path)
	if err != nil {
		if strings.Contains(path, "://") {
			return nil, 0, errors.New("advise reads files, so fetch this address with curl -o FILE first")
		}
		return nil, 0, errors.Unwrap(err) // the caller names the path
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, 0, errors.New("this is a folder; name the profiles in it")
	}
	data, err := readBinary(f)
	if err != nil {
		return nil, 0, err
	}
	p, err := profile.ParseUncompressed(data)
	if err != nil || p.CheckValid() != nil || len(p.SampleType) == 0 {
		return nil, 0, errors.New("this is not a pprof profile, or it is damaged")
	}
	k, err := kindOf(p)
	if err != nil {
		return nil, 0, err
	}
	return p, k, checkSymbols(p)
}

// readBinary returns a file's uncompressed bytes, unless its start shows that it is no profile.
func readBinary(file io.Reader) ([]byte, error) {
	r := bufio.NewReader(file)
	head, _ := r.Peek(headBytes) // ReadAll meets any error again
	// A profile is gzipped already, and a second layer is common in an archive or a download.
	for layer := 0; layer < 2 && bytes.HasPrefix(head, []byte("\x1f\x8b")); layer++ {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, damaged(err)
		}
		r = bufio.NewReader(unzipped)
		if head, err = r.Peek(headBytes); err != nil && !errors.Is(err, io.EOF) {
			return nil, damaged(err)
		}
	}
	if err := recognise(head); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxProfileBytes+1))
	if err != nil {
		return nil, damaged(err)
	}
	if len(data) > maxProfileBytes {
		return nil, fmt.Errorf("it has over %s, which is too much for a profile", size(maxProfileBytes))
	}
	return data, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the file is cut short or damaged (%w); take the profile again", cause)
}

// lookalikes are the files that are taken for profiles, by how they start.
var lookalikes = []struct {
	start *regexp.Regexp
	is    string
}{
	{regexp.MustCompile(`^$`), "the file is empty; a CPU profile is written only when it ends, as at pprof.StopCPUProfile"},
	{regexp.MustCompile(`^go 1\.\d+ trace`), "this is an execution trace, not a profile"},
	{regexp.MustCompile(`^heap profile: `), "this is the text form of a heap profile; take it again without debug=1"},
	{regexp.MustCompile(`^goroutine (profile: |\d+ )`), "this is a list of goroutines, not a CPU or heap profile"},
	{regexp.MustCompile(`^--- (mutex|contention):`), "this is the text form of a mutex or block profile, not a CPU or heap profile"},
	{regexp.MustCompile(`^go1\.\d+ heap dump`), "this is a heap dump, not a heap profile"},
	{regexp.MustCompile(`^(\x7fELF|MZ)`), "this is a program; advise needs only its profiles"},
}

// recognise says what a file is, if its head is not that of a profile.
func recognise(head []byte) error {
	for _, l := range lookalikes {
		if l.start.Match(head) {
			return errors.New(l.is)
		}
	}
	if bytes.HasPrefix(head, []byte("\xff\xfe")) {
		return errors.New("this is UTF-16 text, which PowerShell's > makes of a profile; save it with curl.exe -o FILE")
	}
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if !bytes.ContainsFunc(head, isBinary) {
		// It is often the server's error message, so the user should see it.
		if line, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n")); utf8.Valid(line) {
			return fmt.Errorf("this is text, not a profile; it starts with %.80q", bytes.TrimSpace(line))
		}
	}
	return nil
}

// column returns the place of a sample type among a sample's values, or -1.
func column(p *profile.Profile, sampleType string) int {
	return slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == sampleType })
}

func kindOf(p *profile.Profile) (kind, error) {
	has := func(sampleType string) bool { return column(p, sampleType) >= 0 }
	isDelta := has("inuse_space") && p.DurationNanos > 0 // in which less may be in use than before
	switch {
	case slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.DiffBaseSample() || !isDelta && slices.Min(s.Value) < 0 }):
		return 0, errors.New("this is the difference of two profiles, as from pprof's -diff_base or -base; name the profiles themselves")
	case has("cpu"):
		return cpuProfile, nil
	case has("alloc_objects") && has("alloc_space") && has("inuse_objects") && has("inuse_space"):
		if slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return len(s.Label["allocator"]) > 0 }) {
			return 0, errors.New("this is memprof's profile of memory that memyard manages already; advise needs that of Go's heap")
		}
		if isDelta {
			return heapDelta, nil
		}
		return heapSnapshot, nil
	case has("contentions"):
		return 0, errors.New("this is a mutex or block profile, not a CPU or heap profile")
	}
	var types []string
	for _, t := range p.SampleType {
		types = append(types, t.Type)
	}
	return 0, fmt.Errorf("this is a profile of %q, not a CPU profile or a whole heap profile", strings.Join(types, ", "))
}

// checkSymbols refuses a profile whose stacks would all count as the program's own work.
func checkSymbols(p *profile.Profile) error {
	switch {
	case len(p.Sample) == 0 || slices.ContainsFunc(p.Function, func(f *profile.Function) bool {
		return strings.HasSuffix(f.Filename, ".go") || strings.HasPrefix(f.Name, "runtime.")
	}):
		return nil
	case len(p.Function) == 0:
		return errors.New("the profile has no function names; add them with go tool pprof -proto -output NEW PROGRAM FILE")
	}
	return errors.New("this is not a profile of a Go program")
}
