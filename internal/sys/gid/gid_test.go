package gid

import (
	"runtime"
	"testing"
)

func TestAnIDLastsAndIsNotShared(t *testing.T) {
	mine, other := Current(), make(chan ID)
	if mine == Unknown {
		t.Fatal("this build cannot tell goroutines apart")
	}
	go func() { other <- Current() }()
	runtime.GC()
	if theirs := <-other; theirs == mine || Current() != mine {
		t.Errorf("this goroutine was %x and is %x, and another is %x", mine, Current(), theirs)
	}
}
