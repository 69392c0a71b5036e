package savefile

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/testkit"
)

const someone, someoneElse = 4001, 4002

// bothWays runs a test with unnamed temporary files, and as other systems do.
func bothWays(t *testing.T, test func(t *testing.T, dir string)) {
	t.Run("unnamed", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("named", func(t *testing.T) {
		defer func() { tryUnnamed = createUnnamed }()
		tryUnnamed = func(_, _ string) (*os.File, func() error) { return nil, nil }
		test(t, t.TempDir())
	})
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 || os.Chown(t.TempDir(), someone, someone) != nil {
		t.Skip("only root can make files for other users")
	}
}

func modeOf(path string) fs.FileMode { return must(os.Stat(path)).Mode() }

func TestNewFilesAndTemporaryOnesAreTheOwnersAlone(t *testing.T) {
	defer unix.Umask(unix.Umask(0)) // as some kernels do for an unnamed file
	bothWays(t, func(t *testing.T, dir string) {
		path := filepath.Join(dir, "file")
		check(WriteFile(path, testHeader, blocksOf()))
		if mode := modeOf(path); mode != 0o600 {
			t.Errorf("a new file has the mode %v", mode)
		}
		check(os.Chmod(path, 0o644))
		check(WriteFile(path, testHeader, func(*Writer) error {
			for _, name := range must(filepath.Glob(dir + "/.*")) {
				if mode := modeOf(name); mode != 0o600 {
					t.Errorf("a temporary file has the mode %v", mode)
				}
			}
			return os.Chmod(path, 0o640)
		}))
		if mode := modeOf(path); mode != 0o640 {
			t.Errorf("a file that was closed to others during the save has the mode %v", mode)
		}
	})
}

// listFor returns an access control list that lets the owner and one other user read, but not the group.
func listFor(user uint32) []byte {
	const owner, namedUser, group, mask, others, nobody = 0x01, 0x02, 0x04, 0x10, 0x20, 1<<32 - 1
	list := le.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{owner, 6, nobody}, {namedUser, 4, user}, {group, 0, nobody}, {mask, 4, nobody}, {others, 0, nobody}} {
		list = le.AppendUint32(le.AppendUint16(le.AppendUint16(list, uint16(entry[0])), uint16(entry[1])), entry[2])
	}
	return list
}

func listOf(path string) []byte {
	list := make([]byte, 1000)
	size, _ := unix.Getxattr(path, aclAttribute, list)
	return list[:max(size, 0)]
}

func TestAccessControlListsLetNobodyNewIn(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string) {
		listed, plain, fresh := filepath.Join(dir, "listed"), filepath.Join(dir, "plain"), filepath.Join(dir, "fresh")
		check(os.WriteFile(listed, nil, 0o600))
		check(os.WriteFile(plain, nil, 0o600))
		check(os.Chmod(plain, 0o640))
		if err := unix.Setxattr(listed, aclAttribute, listFor(someone), 0); err != nil {
			t.Skip("the file system has no lists:", err)
		}
		check(unix.Setxattr(dir, "system.posix_acl_default", listFor(someoneElse), 0))
		for _, path := range []string{listed, plain, fresh} {
			check(WriteFile(path, testHeader, blocksOf()))
		}
		if !bytes.Equal(listOf(listed), listFor(someone)) {
			t.Errorf("the list has become %x", listOf(listed))
		}
		if len(listOf(plain)) > 0 || modeOf(plain) != 0o640 {
			t.Errorf("a file without a list has the mode %v and the list %x", modeOf(plain), listOf(plain))
		}
		if modeOf(fresh) != 0o600 { // which masks every entry of the directory's list
			t.Errorf("a new file has the mode %v", modeOf(fresh))
		}
	})
}

func TestAnNFSListIsKeptOrElseTheFileIsClosed(t *testing.T) {
	defer func(was string) { nfsACLAttribute = was }(nfsACLAttribute)
	nfsACLAttribute = "user.list" // which any file system takes, but which sets no mode
	path, list := filepath.Join(t.TempDir(), "file"), make([]byte, 100)
	check(os.WriteFile(path, nil, 0o600))
	check(os.Chmod(path, 0o644))
	if err := unix.Setxattr(path, nfsACLAttribute, []byte("not someone"), 0); err != nil {
		t.Skip("the file system has no attributes:", err)
	}
	other := must(createPrivate(path + "2"))
	defer other.Close()
	if rule := keepACL(other, path, false); rule != setOwnerOnly {
		t.Errorf("a file of another group gets the rule %d", rule)
	}
	check(WriteFile(path, testHeader, blocksOf()))
	if size, _ := unix.Getxattr(path, nfsACLAttribute, list); string(list[:max(size, 0)]) != "not someone" || modeOf(path) != 0o600 {
		t.Errorf("the file has the list %q and the mode %v", list, modeOf(path))
	}
}

// asUser runs f on a thread whose files belong to a user, and which has no privilege over files.
func asUser(id int, f func()) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread() // never undone, so the thread ends with the goroutine
		check(unix.Setfsgid(id))
		check(unix.Setfsuid(id))
		f()
	})
	done.Wait()
}

func TestAGroupThatCannotBeKeptGainsNothing(t *testing.T) {
	needRoot(t)
	bothWays(t, func(t *testing.T, dir string) {
		t.Chdir(dir)
		check(os.Chown(".", someone, someone))
		for old, want := range map[fs.FileMode]fs.FileMode{0o640: 0o600, 0o604: 0o600, 0o664: 0o644} {
			check(os.WriteFile("file", nil, 0o600))
			check(os.Chown("file", someone, someoneElse))
			check(os.Chmod("file", old))
			check(WriteFile("file", testHeader, blocksOf()))
			if stat := statOf(must(os.Stat("file"))); stat.Uid != someone || stat.Gid != someoneElse || modeOf("file") != old {
				t.Errorf("root changed the file to %+v", stat)
			}
			asUser(someone, func() { check(WriteFile("file", testHeader, blocksOf())) })
			if got := modeOf("file"); got != want {
				t.Errorf("the mode %v has become %v with another group, want %v", old, got, want)
			}
		}
	})
}

func TestWhatAnotherUserPlantedIsRefused(t *testing.T) {
	needRoot(t)
	t.Chdir(t.TempDir())
	check(os.WriteFile("precious", []byte("precious"), 0o600))
	check(os.Mkdir("tmp", 0o700))
	check(os.Chmod("tmp", 0o777|fs.ModeSticky))
	check(os.Symlink("../precious", "tmp/link"))
	check(os.Symlink("tmp/link", "own"))
	check(os.WriteFile("tmp/file", nil, 0o600))
	check(os.Lchown("tmp/link", someone, someone))
	check(os.Chown("tmp/file", someone, someone))
	for _, path := range []string{"tmp/link", "own", "tmp/file"} {
		testkit.WantError(t, WriteFile(path, testHeader, blocksOf()), fs.ErrPermission, "another user")
	}
	if got := must(os.ReadFile("precious")); string(got) != "precious" {
		t.Errorf("the link's target holds %q", got)
	}
	check(os.Chown("tmp", someone, someone)) // the directory's owner is trusted
	check(WriteFile("tmp/link", testHeader, blocksOf()))
}

func TestTheNextSaveRemovesWhatAKilledOneLeft(t *testing.T) {
	const dirVariable = "SAVEFILE_TEST_DIR"
	if testkit.IsChild(t) {
		tryUnnamed = func(_, _ string) (*os.File, func() error) { return nil, nil }
		_ = WriteFile(os.Getenv(dirVariable)+"/file", testHeader, func(*Writer) error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	}
	bystanders := []string{".memyard-notes.tmp", ".memyard-0123456789abcdef.tmp.txt", "other"}
	dir := t.TempDir()
	for _, name := range bystanders {
		check(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	if _, err := testkit.RunChild(t, dirVariable+"="+dir); err == nil || len(must(os.ReadDir(dir))) != len(bystanders)+1 {
		t.Fatalf("the kill gave %v and left %v", err, must(os.ReadDir(dir)))
	}
	check(WriteFile(filepath.Join(dir, "other"), testHeader, blocksOf()))
	if files := must(os.ReadDir(dir)); len(files) != len(bystanders) {
		t.Errorf("the directory holds %v", files)
	}
}

func TestSavesInOneDirectoryLeaveEachOtherAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string) {
		var savers sync.WaitGroup
		for i := range 4 {
			savers.Go(func() {
				path, text := filepath.Join(dir, strings.Repeat("x", 1+i/2)), strings.Repeat("block", 1000)
				for range 20 {
					err := WriteFile(path, testHeader, func(w *Writer) error {
						removeAbandoned(dir + "/")
						return w.Block([]byte(text))
					})
					if blocks, _ := readBlocks(path, testHeader); err != nil || len(blocks) != 1 || blocks[0] != text {
						t.Errorf("got %d blocks and the error %v", len(blocks), err)
					}
				}
			})
		}
		savers.Wait()
		if files := must(os.ReadDir(dir)); len(files) != 2 {
			t.Errorf("the directory holds %v", files)
		}
	})
}
