// Package testkit holds what the project's own tests share.
package testkit

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// PanicsWith fails the test unless f panics with an error that matches want.
// It returns that error.
func PanicsWith(t testing.TB, want error, f func()) (err error) {
	t.Helper()
	defer func() {
		t.Helper()
		got := recover()
		if err, _ = got.(error); !errors.Is(err, want) {
			t.Fatalf("panic value is %v, want an error matching %q", got, want)
		}
	}()
	f()
	return nil
}

// Eventually polls until done holds. Its deadline is only there to end a
// failing test, and is far longer than any promise under test.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Fill sets every byte of b to stamp.
func Fill(b []byte, stamp byte) {
	if len(b) > 0 {
		b[0] = stamp
	}
	for done := 1; done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
}

// IsFilled reports whether every byte of b is stamp.
func IsFilled(b []byte, stamp byte) bool {
	return bytes.Count(b, []byte{stamp}) == len(b)
}

// RSS returns the process's resident bytes. It skips the test where they say
// nothing about mapped memory.
func RSS(t testing.TB) int64 {
	t.Helper()
	rss := meminfo.Read().RSS
	if rss == 0 || !vmem.IsMapped {
		t.Skip("no RSS figure for mapped memory here")
	}
	return rss
}

const childVariable = "MEMYARD_TEST_CHILD"

// emulator is the program that runs this binary, if the kernel cannot.
var emulator = os.Getenv("MEMYARD_TEST_EMULATOR")

// IsEmulated reports whether an emulator runs this binary. The process's figures
// then include the emulator's own memory.
func IsEmulated() bool { return emulator != "" }

// IsChild reports whether this process was started by RunChild for this test.
func IsChild(t testing.TB) bool { return os.Getenv(childVariable) == t.Name() }

// RunChild runs the calling test again in a fresh process, with env added to the
// environment, and returns what it printed.
func RunChild(t testing.TB, env ...string) (output string, err error) {
	levels := strings.Split(regexp.QuoteMeta(t.Name()), "/")
	args := []string{os.Args[0], "-test.v", "-test.run=^" + strings.Join(levels, "$/^") + "$"}
	if emulator != "" {
		args = append([]string{emulator}, args...)
	}
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(append(os.Environ(), env...), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Isolate runs body in a fresh process, for a test of process-wide figures.
func Isolate(t *testing.T, body func()) {
	t.Helper()
	if IsChild(t) {
		body()
	} else if out, err := RunChild(t); err != nil {
		t.Fatalf("%v\n%s", err, out)
	} else if strings.Contains(out, "--- SKIP") {
		t.Skip(out)
	}
}

// WantError fails the test unless err matches target and its message has text in it.
func WantError(t testing.TB, err, target error, text string) {
	t.Helper()
	if !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %v with %q", err, target, text)
	}
}
