package stored

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/offmap"
)

const pathVariable, fileSize = "STORED_TEST_PATH", 200 << 20

// readWithLittleRoom reads a file in a process that has 100 MiB of address space left.
func readWithLittleRoom(t *testing.T, save, read func(path string) error) {
	if !vmem.IsMapped || testkit.IsEmulated() || testing.Short() {
		t.Skip("it needs a limit on the address space, and a large file")
	}
	if testkit.IsChild(t) {
		pages, _, _ := strings.Cut(string(must(os.ReadFile("/proc/self/statm"))), " ")
		most := must(strconv.ParseUint(pages, 10, 64))*uint64(os.Getpagesize()) + 100<<20
		check(unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: most, Max: most}))
		testkit.WantError(t, read(os.Getenv(pathVariable)), memyard.ErrOutOfMemory, "")
		return
	}
	path := filepath.Join(t.TempDir(), "file")
	check(save(path))
	if out, err := testkit.RunChild(t, pathVariable+"="+path); err != nil {
		t.Errorf("%v\n%.2000s", err, out)
	}
}

func loadWithLittleRoom[T any](build func() T) func(t *testing.T) {
	return func(t *testing.T) {
		readWithLittleRoom(t, func(path string) error { return frozen.Save(path, build()) }, func(path string) error {
			_, err := frozen.Load[T](path, frozen.Options{})
			return err
		})
	}
}

func TestAFileLargerThanTheAddressSpaceThatIsLeft(t *testing.T) {
	t.Run("numbers", loadWithLittleRoom(func() []uint64 { return make([]uint64, fileSize/8) }))
	t.Run("one string", loadWithLittleRoom(func() string { return string(make([]byte, fileSize)) }))
	t.Run("strings", loadWithLittleRoom(func() (texts []string) {
		for i := range fileSize >> 12 {
			texts = append(texts, fmt.Sprintf("%-4096d", i))
		}
		return texts
	}))
	t.Run("one entry", func(t *testing.T) {
		m := offmap.NewConcurrent[int, []byte](offmap.Options{})
		defer m.Close()
		readWithLittleRoom(t, func(path string) error {
			check(m.Set(1, make([]byte, fileSize)))
			return m.Save(path)
		}, m.Restore)
	})
}
