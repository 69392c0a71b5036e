package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
)

// noise is where all contents come from, so that what a block should hold is just
// a slice of it. It is never written again.
var noise = func() []byte {
	b := make([]byte, 8*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // which never fails
	return b
}()

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

// size is mostly small, but reaches every kind of block.
func (d dice) size() int {
	switch {
	case d.oneIn(1000):
		return 1 + d.IntN(6*mib)
	case d.oneIn(16):
		return 1 + d.IntN(4*kib<<d.IntN(7))
	}
	return d.smallSize()
}

func (d dice) smallSize() int { return 1 + d.IntN(8<<d.IntN(10)) }

func (d dice) contents(n int) []byte { return noise[d.IntN(len(noise)-n+1):][:n:n] }

// fill checks that b is n new bytes, and returns what it then writes to them.
func (d dice) fill(who string, b []byte, n int) (want []byte) {
	check(len(b) == n, "corruption in %s: asked for %d bytes and got %d", who, n, len(b))
	checkZero(who, b)
	return d.overwrite(b)
}

func (d dice) overwrite(b []byte) (want []byte) {
	want = d.contents(len(b))
	copy(b, want)
	return want
}

func check(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Errorf(format, args...))
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func checkZero(who string, b []byte) {
	check(bytes.Count(b, []byte{0}) == len(b), "corruption in %s: %d new bytes are not all zero", who, len(b))
}

func checkSame(who string, got, want []byte) {
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	panic(fmt.Errorf("corruption in %s: the %d bytes at %p differ from the %d written, first at offset %d", who, len(got), got, len(want), at))
}

// A written is some memory and what it must hold.
type written struct{ got, want []byte }

func checkAll(who string, all []written) {
	for _, b := range all {
		checkSame(who, b.got, b.want)
	}
}

// takeAny removes a random element.
func takeAny[T any](d dice, from *[]T) T {
	s, i := *from, d.IntN(len(*from))
	taken := s[i]
	s[i] = s[len(s)-1]
	clear(s[len(s)-1:])
	*from = s[:len(s)-1]
	return taken
}
