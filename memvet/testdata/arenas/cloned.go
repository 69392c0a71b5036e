package arenas

import (
	"bytes"
	"strings"

	"github.com/memyard/memyard/arena"
)

// All of this is correct.

func everyElementIsCloned(p *arena.Pool, lines [][]byte) []string {
	a := p.Get()
	defer p.Put(a)
	var out []string
	for _, line := range lines {
		out = append(out, a.CloneToString(line))
	}
	for i := range out {
		out[i] = strings.Clone(out[i])
	}
	return out
}

func everyPartIsCloned(p *arena.Pool, line []byte) []string {
	a := p.Get()
	defer p.Put(a)
	parts := strings.Split(a.CloneToString(line), ",")
	for i, part := range parts {
		parts[i] = strings.Clone(part)
	}
	return parts
}

type labelled struct{ label string }

func everyFieldIsCloned(p *arena.Pool, line []byte) []labelled {
	a := p.Get()
	defer p.Put(a)
	out := append([]labelled(nil), labelled{a.CloneToString(line)})
	for i, l := range out {
		out[i].label = strings.Clone(l.label)
	}
	return out
}

func cloneAll(parts []string) {
	for i := range parts {
		parts[i] = strings.Clone(parts[i])
	}
}

func clonedByAHelper(p *arena.Pool, line []byte) []string {
	a := p.Get()
	defer p.Put(a)
	parts := strings.Fields(a.CloneToString(line))
	cloneAll(parts)
	return parts
}

func readerIsReset(p *arena.Pool, line []byte) *bytes.Reader {
	a := p.Get()
	defer p.Put(a)
	r := bytes.NewReader(a.CloneBytes(line))
	r.Reset(line)
	return r
}
