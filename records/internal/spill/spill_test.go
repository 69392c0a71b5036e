package spill

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
)

func newFile(t *testing.T) *File {
	dir := t.TempDir()
	f := &File{Open: func() (Handle, error) { return Create(dir) }}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// giving returns the strips one by one, and then last.
func giving(strips [][]byte, last error) func() ([]byte, error) {
	return func() (strip []byte, err error) {
		if len(strips) == 0 {
			return nil, last
		}
		strip, strips = strips[0], strips[1:]
		return strip, nil
	}
}

func readAll(f *File, run *Run) (strips [][]byte, err error) {
	r := f.NewReader(run, make([]byte, run.Longest))
	for {
		strip, err := r.Next()
		if len(strip) == 0 {
			return strips, err
		}
		strips = append(strips, bytes.Clone(strip))
	}
}

func TestRunsAgreeWithModelAndReuseSpace(t *testing.T) {
	f, rng, failed := newFile(t), rand.New(rand.NewPCG(1, 1)), errors.New("failed")
	var runs [6]Run
	var model [len(runs)][][]byte
	var mostUsed int64
	for step := range 1500 {
		i, strips := rng.IntN(len(runs)), make([][]byte, rng.IntN(4))
		for j := range strips {
			strips[j] = bytes.Repeat([]byte{byte(step + j)}, 1+rng.IntN(50))
		}
		var last error
		switch rng.IntN(4) {
		case 0:
			f.Free(&runs[i])
			model[i] = nil
		case 1:
			last = failed
		}
		if err := f.Append(&runs[i], giving(strips, last)); !errors.Is(err, last) {
			t.Fatal(err)
		} else if err == nil {
			model[i] = append(model[i], strips...)
		}
		var used int64
		for i := range runs {
			if got, err := readAll(f, &runs[i]); err != nil || !slices.EqualFunc(got, model[i], bytes.Equal) {
				t.Fatalf("step %d: run %d differs: %v", step, i, err)
			}
			used += runs[i].Size + headerSize*int64(len(model[i]))
		}
		if mostUsed = max(mostUsed, used); f.Used() != used || f.end > mostUsed {
			t.Fatalf("step %d: %d of %d bytes in use, want %d of at most %d", step, f.Used(), f.end, used, mostUsed)
		}
	}
}

type forgetful struct{ Handle }

func (forgetful) WriteAt(b []byte, _ int64) (int, error) { return len(b), nil }
func (forgetful) Truncate(int64) error                   { return nil }

func TestLostWriteOverAnOldRunIsNoticed(t *testing.T) {
	f := newFile(t)
	var run Run
	err := f.Append(&run, giving([][]byte{[]byte("old")}, nil))
	f.handle = forgetful{f.handle}
	f.Free(&run)
	if err := errors.Join(err, f.Append(&run, giving([][]byte{[]byte("new")}, nil))); err != nil {
		t.Fatal(err)
	}
	if got, err := readAll(f, &run); !errors.Is(err, ErrCorrupt) {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestFileIsPrivateAndHasNoName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the file has a name until it is closed")
	}
	dir := t.TempDir()
	handle, err := Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	info, err := handle.(*os.File).Stat()
	if names, _ := os.ReadDir(dir); err != nil || info.Mode().Perm()&0o077 != 0 || len(names) > 0 {
		t.Errorf("file %v (%v) among %v", info, err, names)
	}
}
