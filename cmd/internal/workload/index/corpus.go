package index

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A corpus is the text files under a directory, in the order of their names.
type corpus struct {
	paths                       []string
	binary, notUTF8, unreadable workload.Skipped
}

// findCorpus lists up to most text files. Links below dir are not followed.
func findCorpus(dir string, most int) (c corpus, err error) {
	buffer := make([]byte, chunkSize)
	unreadable, err := workload.WalkFiles(dir, func(path string) error {
		if len(c.paths) == most {
			return fs.SkipAll
		}
		return c.classify(path, buffer)
	})
	c.unreadable = unreadable
	switch {
	case err != nil || len(c.paths) > 0:
		return c, err
	case c.binary.Count+c.notUTF8.Count+c.unreadable.Count > 0:
		return c, fmt.Errorf("directory %q has no text files, only %d binary ones (they hold NUL bytes, as UTF-16 does too), "+
			"%d that are not UTF-8, and %d files or folders that cannot be read", dir, c.binary.Count, c.notUTF8.Count, c.unreadable.Count)
	default:
		return c, fmt.Errorf("directory %q is empty: it has no text files (links are not followed)", dir)
	}
}

// classify lists the file or counts it as skipped, unless it cannot be read. A NUL byte
// anywhere makes it binary.
func (c *corpus) classify(path string, buffer []byte) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	pieces, isUTF8 := newScanner(f, buffer), true
	for pieces.Scan() {
		if bytes.IndexByte(pieces.Bytes(), 0) >= 0 {
			c.binary.Add(path)
			return nil
		}
		isUTF8 = isUTF8 && utf8.Valid(pieces.Bytes())
	}
	switch {
	case pieces.Err() != nil:
		return pieces.Err()
	case isUTF8:
		c.paths = append(c.paths, path)
	default:
		c.notUTF8.Add(path)
	}
	return nil
}

func (c *corpus) report(r *workload.Run) {
	r.Result("files", int64(len(c.paths)))
	r.Skipped("binary_files_skipped", "files with NUL bytes (binary, or UTF-16)", c.binary)
	r.Skipped("non_utf8_files_skipped", "files that are not UTF-8", c.notUTF8)
	r.Unreadable(c.unreadable)
}
