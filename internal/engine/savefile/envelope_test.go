package savefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/testkit"
)

var testHeader = Header{Kind: MapFile, Version: 2, Type: codec.Describe(reflect.TypeFor[struct{ A int }]())}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func blocksOf(blocks ...string) func(*Writer) error {
	return func(w *Writer) error {
		for _, b := range blocks {
			_ = w.Block([]byte(b)) // WriteFile must report the error all the same.
		}
		return nil
	}
}

func fileOf(h Header, blocks ...string) []byte {
	var file bytes.Buffer
	check(WriteEnvelope(&file, h, blocksOf(blocks...)))
	return file.Bytes()
}

func readBlocks(path string, h Header) (blocks []string, err error) {
	r, err := OpenFile(path, h)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	err = r.Each(func(data []byte) error {
		blocks = append(blocks, string(data))
		return nil
	})
	return blocks, err
}

func TestBlocksComeBackInOrderAndInParallel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	want := []string{"a", "", strings.Repeat("large", 50_000), "z"}
	check(WriteFile(path, testHeader, blocksOf(want...)))
	if got := must(readBlocks(path, testHeader)); !slices.Equal(got, want) {
		t.Error("the blocks differ")
	}
	r := must(OpenFile(path, Header{Kind: MapFile, Version: 3, Type: testHeader.Type}))
	defer r.Close()
	if r.Version != 2 || len(r.Blocks) != len(want) {
		t.Fatalf("got version %d and %d blocks", r.Version, len(r.Blocks))
	}
	var readers sync.WaitGroup
	for i, b := range r.Blocks {
		readers.Go(func() {
			own := make([]byte, b.Size)
			if _, err := r.Read(b, own); err != nil || string(own) != want[i] {
				t.Errorf("block %d differs: %v", i, err)
			}
		})
	}
	readers.Wait()
}

func TestEveryDamageIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	read := func(file []byte) error {
		check(os.WriteFile(path, file, 0o600))
		_, err := readBlocks(path, testHeader)
		return err
	}
	good := fileOf(testHeader, "one", "", "two")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range good {
		testkit.WantError(t, read(good[:i]), memyard.ErrBadFile, "is truncated")
		bad := slices.Clone(good)
		bad[i] ^= 0x40
		testkit.WantError(t, read(bad), memyard.ErrBadFile, path)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4<<20 {
		t.Errorf("false lengths allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	one, two := bytes.Index(good, []byte("one"))-frameSize, bytes.Index(good, []byte("two"))-frameSize
	const size = frameSize + 3
	newer := slices.Clone(good)
	newer[len(magic)]++
	le.PutUint32(newer[headerSize-4:], checksum(0, newer[:headerSize-4]))
	for text, files := range map[string][][]byte{
		"is damaged": {
			slices.Concat(good[:one], good[two:two+size], good[one+size:two], good[one:one+size], good[two+size:]),
			slices.Concat(good[:two], good[two+size:]),
			slices.Concat(fileOf(testHeader, "ONE", "", "two")[:two], good[two:]),
			slices.Concat(good[:two], make([]byte, 1000)),
			slices.Concat(good, []byte{0}),
			fileOf(Header{MapFile, 2, "struct .A=7\n"}),
		},
		"not written by memyard":   {[]byte("{}"), make([]byte, 100)},
		"holds a cache, not a map": {fileOf(Header{CacheFile, 9, testHeader.Type})},
		"newer memyard":            {newer, fileOf(Header{MapFile, 3, testHeader.Type})},
	} {
		for _, file := range files {
			testkit.WantError(t, read(file), memyard.ErrBadFile, text)
		}
	}
	testkit.WantError(t, read(fileOf(Header{MapFile, 2, codec.Describe(reflect.TypeFor[struct{ A uint }]())})), memyard.ErrTypeChanged, ".A was saved as uint")
	_, err := OpenFile(path+"x", testHeader)
	testkit.WantError(t, err, fs.ErrNotExist, path)
	_, err = OpenFile(filepath.Dir(path), testHeader)
	testkit.WantError(t, err, memyard.ErrBadFile, "not a regular file")
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	check(WriteFile(path, testHeader, blocksOf("old")))
	stillOld := func() {
		if got := must(readBlocks(path, testHeader)); !slices.Equal(got, []string{"old"}) {
			t.Errorf("got %d blocks, want the old one", len(got))
		}
	}
	failure := errors.New("failure")
	testkit.WantError(t, WriteFile(path, testHeader, func(w *Writer) error {
		check(w.Block(make([]byte, 1<<20)))
		stillOld() // as a kill at this point would leave it
		if probe, _ := tryUnnamed(dir, "probe"); probe != nil {
			check(probe.Close())
			if files := must(os.ReadDir(dir)); len(files) != 1 {
				t.Errorf("a kill would leave %v", files)
			}
		}
		return failure
	}), failure, path)
	func() {
		defer func() { _ = recover() }()
		_ = WriteFile(path, testHeader, func(*Writer) error { panic(failure) })
	}()
	stillOld()
	if files := must(os.ReadDir(dir)); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
	testkit.WantError(t, WriteFile(dir, testHeader, blocksOf()), memyard.ErrInvalidArgument, "regular file")
	testkit.WantError(t, WriteFile("", testHeader, blocksOf()), memyard.ErrInvalidArgument, "empty")
}

func TestWritingWithoutUnnamedFiles(t *testing.T) {
	defer func() { tryUnnamed = createUnnamed }()
	tryUnnamed = func(_, _ string) (*os.File, func() error) { return nil, nil }
	t.Run("failure", TestFailedWriteLeavesTheOldFile)
	t.Run("modes", TestWriteKeepsModeAndLinks)
	testkit.WantError(t, WriteFile(filepath.Join(t.TempDir(), "missing", "file"), testHeader, blocksOf()), fs.ErrNotExist, "missing")
}

var errDiskFull = errors.New("disk full")

type smallDisk struct{ room int }

func (d *smallDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, errDiskFull
	}
	return len(b), nil
}

func TestFullDiskIsReportedWhereverItHappens(t *testing.T) {
	blocks := []string{strings.Repeat("x", 100_000), "tail"}
	for _, room := range []int{0, 50_000, len(fileOf(testHeader, blocks...)) - 1} {
		testkit.WantError(t, WriteEnvelope(&smallDisk{room}, testHeader, blocksOf(blocks...)), errDiskFull, "")
	}
}

func TestWriteKeepsModeAndLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes, and links need a privilege")
	}
	t.Chdir(t.TempDir())
	check(os.Symlink("file", "link"))
	check(WriteFile("link", testHeader, blocksOf("first")))
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o444} {
		check(os.Chmod("file", mode))
		check(WriteFile("link", testHeader, blocksOf(mode.String())))
		if got := must(os.Stat("file")).Mode(); got != mode || must(readBlocks("file", testHeader))[0] != mode.String() {
			t.Errorf("got the mode %v, want %v and new contents", got, mode)
		}
	}
	check(os.Symlink("loop", "loop"))
	testkit.WantError(t, WriteFile("loop", testHeader, blocksOf()), memyard.ErrInvalidArgument, "loop")
}
