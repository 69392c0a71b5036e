// Package z has only the signatures of compat/z, so that most tests need not compile memyard.
package z

import "os"

const MaxArrayLen, MaxBufferSize, UseCalloc, UseMmap, UseInvalid = 0, 0, 0, 1, 2

type (
	Allocator     struct{}
	AllocatorPool struct{}
	BufferType    int
	LessFunc      func()
	MemStats      struct{}
	MmapFile      struct{}
	Buffer        struct {
		Bytes          func() []byte
		Data           func(int) []byte
		AllocateOffset func(int) int
		LenWithPadding func() int
		Release        func() error
	}
)

var (
	NewFile                           error
	Calloc, CallocNoRef               func(int, string) []byte
	Free, Memclr                      func([]byte)
	NumAllocBytes                     func() int64
	Leaks, Allocators                 func() string
	StatsPrint                        func()
	ReadMemStats                      func(*MemStats)
	ZeroOut                           func([]byte, int, int)
	SetTmpDir                         func(string)
	NewAllocator                      func(int, string) *Allocator
	AllocatorFrom                     func(uint64) *Allocator
	NewAllocatorPool                  func(int) *AllocatorPool
	NewBuffer                         func(int, string) *Buffer
	NewBufferSlice                    func([]byte) *Buffer
	NewBufferTmp, NewBufferPersistent func(string, int) (*Buffer, error)
	OpenMmapFile                      func(string, int, int) (*MmapFile, error)
	OpenMmapFileUsing                 func(*os.File, int, bool) (*MmapFile, error)
	Mmap                              func(*os.File, bool, int64) ([]byte, error)
	Munmap, Msync                     func([]byte) error
	Madvise                           func([]byte, bool) error
	SyncDir                           func(string) error
)
