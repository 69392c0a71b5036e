// Linesort sorts lines bytewise to standard output, as LC_ALL=C sort does:
//
//	linesort [-memory 64MiB] [FILE ...]
//
// With no FILE, or for the name -, it reads standard input. What does not fit the
// memory goes to the system's temporary directory.
//
// The units of -memory are powers of 1024. A line longer than 256 KiB is also held once on the
// Go heap while it is read. Progress shows when standard error is a terminal, and an error
// gives the exit status 2.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/memyard/memyard/records"
)

const bufferSize = 256 << 10

func main() {
	memory := size(64 << 20)
	flag.Var(&memory, "memory", "the most memory to sort in, as a `size` such as 500KiB, 64MiB or 2GiB")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: linesort [-memory 64MiB] [FILE ...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"-"}
	}
	if err := sortLines(os.Stdout, names, int64(memory)); err != nil {
		fmt.Fprintln(os.Stderr, "linesort:", err)
		os.Exit(2)
	}
}

func sortLines(out io.Writer, names []string, memory int64) error {
	total, err := inputSize(names)
	if err != nil {
		return err
	}
	progress := newMeter(names, total)
	defer progress.clear()
	sorter, err := records.NewSorter(records.Options{MemoryLimit: memory, Progress: progress.sorting}, records.Order{})
	if err != nil {
		return err
	}
	defer sorter.Close()

	for _, name := range names {
		if err := appendFile(sorter, name, progress); err != nil {
			return err
		}
	}
	w := bufio.NewWriterSize(out, bufferSize)
	for line, err := range sorter.Sorted(context.Background()) {
		if err != nil {
			return err
		}
		_, _ = w.Write(line) // the next call repeats its error
		if err := w.WriteByte('\n'); err != nil {
			return err
		}
	}
	return w.Flush()
}

// inputSize returns the bytes to read, or -1 if that is not known. It finds a
// mistyped name before any time is spent.
func inputSize(names []string) (total int64, err error) {
	for _, name := range names {
		var info os.FileInfo
		if name == "-" {
			info, err = os.Stdin.Stat()
		} else {
			info, err = os.Stat(name)
		}
		switch {
		case err != nil:
			return 0, err
		case total >= 0 && info.Mode().IsRegular():
			total += info.Size()
		default:
			total = -1
		}
	}
	return total, nil
}

func appendFile(sorter *records.Sorter, name string, progress io.Writer) error {
	f := os.Stdin
	if name != "-" {
		var err error
		if f, err = os.Open(name); err != nil {
			return err
		}
		defer f.Close()
	}
	return appendLines(sorter, bufio.NewReaderSize(io.TeeReader(f, progress), bufferSize))
}

// appendLines appends each line without its newline. Every other byte, a carriage
// return too, is part of the line.
func appendLines(sorter *records.Sorter, r *bufio.Reader) error {
	for {
		line, err := r.ReadSlice('\n')
		if err == nil {
			err = sorter.Append(line[:len(line)-1])
		} else {
			err = appendUnusualLine(sorter, r, line, err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// appendUnusualLine finishes a line that outgrew the reader's buffer or lacks
// its newline. A long one is gathered in parts and joined in the sorter's memory.
func appendUnusualLine(sorter *records.Sorter, r *bufio.Reader, part []byte, readErr error) error {
	var parts [][]byte
	length := 0
	for errors.Is(readErr, bufio.ErrBufferFull) {
		parts, length = append(parts, bytes.Clone(part)), length+len(part)
		part, readErr = r.ReadSlice('\n')
	}
	if readErr != nil && (!errors.Is(readErr, io.EOF) || length+len(part) == 0) {
		return readErr
	}
	part = bytes.TrimSuffix(part, []byte("\n"))
	err := sorter.AppendFunc(length+len(part), func(line []byte) {
		for _, p := range append(parts, part) {
			line = line[copy(line, p):]
		}
	})
	return cmp.Or(err, readErr)
}
