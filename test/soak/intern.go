package main

import (
	"reflect"
	"strconv"

	"github.com/memyard/memyard/intern"
)

const (
	internName = "intern"

	// internLimit is so low that entries come and go all the time.
	internLimit = 64 * kib
)

// A manifest has each kind of part that a table shares.
type manifest struct {
	name   string
	body   []byte
	labels map[string]any
	base   *manifest
}

// newManifest allocates every part anew. Different numbers give some equal parts.
func newManifest(number int) *manifest {
	m := &manifest{name: strconv.Itoa(number), body: make([]byte, 1+number%300), labels: map[string]any{}}
	m.body[0] = byte(number % 7)
	for label := range number % 12 {
		m.labels[strconv.Itoa(label)] = []any{number % 5, strconv.Itoa(number % 1000)}
	}
	if number > 0 {
		m.base = newManifest(number / 8)
	}
	return m
}

// An interner puts values through its yard's table, and checks each result again when it drops it.
type interner struct {
	seat
	held    [16]*manifest
	numbers [16]int
}

func openIntern(s seat) job { return &interner{seat: s} }

func (j *interner) step() {
	i := j.IntN(len(j.held))
	j.checkHeld(i)
	switch {
	case j.held[i] == nil || j.oneIn(2):
		j.numbers[i] = j.IntN(8 << j.IntN(12))
		j.held[i] = intern.Value(j.table, newManifest(j.numbers[i]))
	case j.oneIn(2):
		j.held[i] = intern.Value(j.table, j.held[i])
	default:
		for clone := intern.Clone(j.held[i]); clone != nil; clone = clone.base {
			clone.body[0]++
			clear(clone.labels)
		}
	}
	j.did(internName, nil)
	j.checkHeld(i)
}

func (j *interner) checkHeld(i int) {
	check(j.held[i] == nil || reflect.DeepEqual(j.held[i], newManifest(j.numbers[i])), "corruption in %s: value %d has changed", internName, j.numbers[i])
}

func (j *interner) close() {
	for i := range j.held {
		j.checkHeld(i)
	}
}
