package frozenbench

import (
	"bufio"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
	"github.com/memyard/memyard/frozen"
)

const (
	gobSide    = "encoding/gob"
	frozenSide = "frozen.Save and Load"
)

func loadChild(args []string) measure.Values {
	var c catalogue.Catalogue
	start := time.Now()
	if args[0] == gobSide {
		file, err := os.Open(args[1])
		measure.Must(err)
		measure.Must(gob.NewDecoder(bufio.NewReaderSize(file, 1<<20)).Decode(&c))
	} else {
		var err error
		c, err = frozen.Load[catalogue.Catalogue](args[1], frozen.Options{})
		measure.Must(err)
	}
	took := time.Since(start)
	return measure.Values{"loading": took.Seconds() * 1e3, "checksum": checksumOf(c)}
}

func checksumOf(c catalogue.Catalogue) float64 {
	return float64(c.Lookups(catalogue.RandomSKUs(products, 1000, 1)))
}

func filesCase(r *measure.Report) {
	r.Note("The plain catalogue is written and synced to the disk. Then a fresh process reads it from the page cache.")
	dir, err := os.MkdirTemp("", "frozenbench")
	measure.Must(err)
	defer os.RemoveAll(dir)
	sides := []string{gobSide, frozenSide}
	paths := map[string]string{gobSide: filepath.Join(dir, "gob"), frozenSide: filepath.Join(dir, "frozen")}

	c := catalogue.Build(products, false)
	checksum := checksumOf(c)
	saved := r.Interleave(sides, func(side string) measure.Values { return save(side, paths[side], c) })
	debug.FreeOSMemory()
	loaded := r.Interleave(sides, func(side string) measure.Values {
		values := r.Child("load", side, paths[side])
		if values["checksum"] != checksum {
			panic(side + " loaded other data")
		}
		return values
	})
	r.Show([]measure.Column{saved.Column("File (MiB)", "the file"), saved.Column("Saving (ms)", "saving"), loaded.Column("Loading (ms)", "loading")},
		measure.Over(frozenSide, gobSide))
}

func save(side, path string, c catalogue.Catalogue) measure.Values {
	runtime.GC()
	start := time.Now()
	if side == gobSide {
		file, err := os.Create(path)
		measure.Must(err)
		measure.Must(errors.Join(gob.NewEncoder(file).Encode(c), file.Sync(), file.Close()))
	} else {
		measure.Must(frozen.Save(path, c))
	}
	took := time.Since(start)
	info, err := os.Stat(path)
	measure.Must(err)
	return measure.Values{"saving": took.Seconds() * 1e3, "the file": measure.MiB(info.Size())}
}
