package recordsbench

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
)

func lineSort(r *measure.Report) {
	version, err := exec.Command("sort", "--version").Output()
	if err != nil || !strings.Contains(string(version), "GNU") {
		r.Note("Not measured: GNU `sort` is not installed.")
		return
	}
	dir, err := os.MkdirTemp("", "linesort")
	measure.Must(err)
	defer os.RemoveAll(dir)
	program, input, output := filepath.Join(dir, "linesort"), filepath.Join(dir, "input"), filepath.Join(dir, "output")
	run(os.Stderr, "go", "build", "-o", program, "github.com/memyard/memyard/examples/linesort")
	writeLines(input, 10*limitMiB<<20)

	name, _, _ := strings.Cut(string(version), "\n")
	r.Note("Sort %d MiB of lines of 20 to 100 random letters from file to file, with %d MiB of memory, two cores and `LC_ALL=C`. "+
		"The outputs are compared. The peer is `%s`.", 10*limitMiB, limitMiB, name)
	var agreed uint32
	side := func(name string, command ...string) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			out, err := os.Create(output)
			measure.Must(err)
			defer os.Remove(output)
			defer out.Close()
			start := time.Now()
			run(out, command...)
			elapsed := time.Since(start)
			sum := checksum(out)
			if agreed != 0 && sum != agreed {
				panic(fmt.Errorf("%s gave other output than the run before it", name))
			}
			agreed = sum
			return elapsed.Seconds() * 1e3
		}}
	}
	const ours, peer = "linesort", "GNU sort"
	figures := r.Compare("Lines", millis,
		side(peer, "sort", fmt.Sprintf("--buffer-size=%dM", limitMiB), "--parallel=2", input),
		side(ours, program, fmt.Sprintf("-memory=%dMiB", limitMiB), input))
	r.Faster(ours, figures.Of(ours), figures.Of(peer), 2)
}

func run(stdout *os.File, command ...string) {
	var stderr strings.Builder // not a terminal, so that no progress is drawn
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "LC_ALL=C", "GOMAXPROCS=2")
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if err := cmd.Run(); err != nil {
		panic(fmt.Errorf("%v: %w\n%s", command, err, &stderr))
	}
}

func writeLines(path string, size int) {
	f, err := os.Create(path)
	measure.Must(err)
	w, rng := bufio.NewWriterSize(f, 1<<20), workload.Rand(1)
	for size > 0 {
		line := w.AvailableBuffer()
		for range rng.Between(20, 100) {
			line = append(line, 'a'+byte(rng.Below(26)))
		}
		n, err := w.Write(append(line, '\n'))
		measure.Must(err)
		size -= n
	}
	measure.Must(w.Flush())
	measure.Must(f.Close())
}

func checksum(f *os.File) uint32 {
	_, err := f.Seek(0, io.SeekStart)
	measure.Must(err)
	hash := crc32.NewIEEE()
	_, err = io.Copy(hash, f)
	measure.Must(err)
	return hash.Sum32()
}
