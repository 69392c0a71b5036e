// Package index is the workload that builds an inverted index of a directory,
// drops every second file from it and indexes those files again.
package index

import (
	"hash/crc32"
	"iter"
	"math"
	"os"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// Workload returns the workload.
func Workload() workload.Workload {
	return workload.Workload{
		Name:    "index",
		Summary: "build an inverted index of the text files under -dir, then redo half of it",
		Check: func(c workload.Config) error {
			_, err := findCorpus(c.Dir, 1)
			return err
		},
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error { return run(r, goIndex{}) }},
			{Name: "memyard", Packages: "offmap, malloc", Run: func(r *workload.Run) error {
				x := newOffHeapIndex()
				defer x.close()
				return run(r, x)
			}},
		},
	}
}

// A posting is one occurrence of a word.
type posting struct{ file, line uint32 }

func inOddFile(p posting) bool { return p.file%2 == 1 }

type invertedIndex interface {
	add(word []byte, p posting)
	dropOddFiles() // and the words that leaves without postings
	all() iter.Seq2[[]byte, []posting]
}

func run(r *workload.Run, x invertedIndex) error {
	// Finding the files reads them all, so every variant starts with a warm file cache.
	r.Pause()
	c, err := findCorpus(r.Dir, math.MaxInt)
	if err != nil {
		return err
	}
	r.Resume()

	buffer, done := make([]byte, chunkSize), 0
	addFiles := func(first, step int) error {
		for file := first; file < len(c.paths); file += step {
			if err := addFile(x, c.paths[file], uint32(file), buffer); err != nil {
				return err
			}
			if done++; done%128 == 0 {
				r.Progress(done, len(c.paths)*3/2)
			}
		}
		return nil
	}
	if err := addFiles(0, 1); err != nil {
		return err
	}
	x.dropOddFiles()
	if err := addFiles(1, 2); err != nil {
		return err
	}
	r.Finish()

	c.report(r)
	summarize(r, x)
	return nil
}

func addFile(x invertedIndex, path string, file uint32, buffer []byte) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return scanWords(f, buffer, func(word []byte, line uint32) { x.add(word, posting{file, line}) })
}

// summarize records a checksum that depends on the order of each word's postings,
// but not on the order of the words.
func summarize(r *workload.Run, x invertedIndex) {
	var words, postings int64
	var checksum uint32
	for word, list := range x.all() {
		words++
		postings += int64(len(list))
		sum := crc32.ChecksumIEEE(word)
		for _, p := range list {
			sum = (sum*31+p.file)*31 + p.line
		}
		checksum += sum
	}
	r.Result("words", words)
	r.Result("postings", postings)
	r.Result("checksum", int64(checksum))
}
