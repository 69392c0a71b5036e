//go:build amd64 || arm64

package malloc

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// serviceCalls are the system calls of systemd's @system-service set that the Go
// runtime and memyard may need. Any other ends the process.
var serviceCalls = []uint32{
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_FUTEX, unix.SYS_GETPID, // @default
	unix.SYS_GETRANDOM, unix.SYS_GETTID, unix.SYS_MMAP, unix.SYS_MPROTECT, unix.SYS_MUNMAP, unix.SYS_NANOSLEEP, unix.SYS_BRK,
	unix.SYS_PRLIMIT64, unix.SYS_RESTART_SYSCALL, unix.SYS_RSEQ, unix.SYS_RT_SIGRETURN, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_SCHED_YIELD, unix.SYS_SET_ROBUST_LIST,
	unix.SYS_CLOSE, unix.SYS_LSEEK, unix.SYS_PREAD64, unix.SYS_READ, unix.SYS_WRITE, unix.SYS_WRITEV, // @basic-io
	unix.SYS_FCNTL, unix.SYS_FSTAT, unix.SYS_OPENAT, // @file-system
	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2, // @io-event
	unix.SYS_MLOCK2, unix.SYS_MUNLOCK, // @memlock
	unix.SYS_CLONE, unix.SYS_CLONE3, unix.SYS_GETRUSAGE, unix.SYS_PRCTL, unix.SYS_TGKILL, // @process
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_SIGALTSTACK, // @signal
	unix.SYS_MADVISE, unix.SYS_MREMAP, unix.SYS_SYSINFO,
}

// allowOnly installs a seccomp filter on every thread of this process.
func allowOnly(t *testing.T, calls []uint32) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Skip(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skip(errno)
	}
}

func TestOnlyTheSystemCallsOfAServiceAreMade(t *testing.T) {
	needsMappings(t)
	if testing.CoverMode() != "" {
		t.Skip("writing the coverage needs more calls")
	}
	testkit.Isolate(t, func() {
		allowOnly(t, serviceCalls)
		for _, o := range []Options{{}, {HugePages: true}, {Debug: memyard.Debug{GuardEvery: 1}}} {
			h := newTestHeap(t, o)
			giveIdleCache(h)
			h.Free(h.Alloc(300 << 20))
			for _, n := range append([]int{128 << 10}, sizesOfEachKind...) {
				touch(h.Realloc(h.Alloc(n), 3*n))
				for range 2 {
					b := h.Alloc(n)
					b[0] = 1
					h.Free(b)
				}
			}
			h.Trim()
		}
	})
}

func TestMemoryGoesBackAfterMlockall(t *testing.T) {
	skipIfShort(t)
	for name, flags := range map[string]int{"on fault": unix.MCL_ONFAULT, "at once": 0} {
		t.Run(name, func(t *testing.T) {
			needsMappings(t)
			testkit.Isolate(t, func() {
				// The first call fails unless the process may lock all that it has mapped.
				if testkit.IsEmulated() || unix.Mlockall(unix.MCL_CURRENT|unix.MCL_ONFAULT) != nil || unix.Mlockall(unix.MCL_FUTURE|flags) != nil {
					t.Skip("memory cannot be locked here")
				}
				h, before := newTestHeap(t, Options{}), testkit.RSS(t)
				var freed [][]byte
				for i := range 64 {
					if b := h.Alloc(1 << 20); i%4 != 0 { // so that no segment can be unmapped
						touch(b[:len(b)/2])
						freed = append(freed, b)
					}
				}
				for _, b := range freed {
					h.Free(b)
				}
				if h.Trim(); testkit.RSS(t)-before > 12<<20 || h.Stats().Committed > 17<<20 {
					t.Errorf("RSS grew by %d, with %+v", testkit.RSS(t)-before, h.Stats())
				}
			})
		})
	}
}
