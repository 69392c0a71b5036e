package realdata

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cloudflare/ahocorasick"
	"github.com/dlclark/regexp2"
	"github.com/pkoukk/tiktoken-go"

	"github.com/memyard/memyard/frozen"
)

func TestRegexp2(t *testing.T) {
	library[*regexp2.Regexp]{
		build: func() *regexp2.Regexp {
			return regexp2.MustCompile(`(?<user>\w+)@(?!spam)(?<host>[a-z.]+)`, regexp2.IgnoreCase)
		},
		ask: func(re *regexp2.Regexp) string {
			const text = "bob@spam.example, Ann@Shop.example"
			match := must(re.FindStringMatch(text))
			return fmt.Sprintln(match.GroupByName("host"), must(re.Replace(text, "${host}/${user}", -1, -1)), re.GetGroupNames())
		},
		answerHas:           "Shop.example/Ann",
		mostOrdinaryPercent: 100,
	}.check(t)
}

// newEncoder has a vocabulary of every byte, and of some words with their prefixes.
func newEncoder() *tiktoken.Tiktoken {
	ranks := map[string]int{}
	for b := range 256 {
		ranks[string([]byte{byte(b)})] = b
	}
	for _, word := range words(200) {
		for end := 2; end <= len(word); end++ {
			if _, ok := ranks[word[:end]]; !ok {
				ranks[word[:end]] = len(ranks)
			}
		}
	}
	encoding := &tiktoken.Encoding{
		Name: "small", PatStr: `[\p{L}\p{N}]+|\s+(?!\S)|\s+|.`, MergeableRanks: ranks, SpecialTokens: map[string]int{"<|end|>": 9999},
	}
	core := must(tiktoken.NewCoreBPE(ranks, encoding.SpecialTokens, encoding.PatStr))
	return tiktoken.NewTiktoken(core, encoding, map[string]any{"<|end|>": true})
}

func TestTiktoken(t *testing.T) {
	library[*tiktoken.Tiktoken]{
		build: newEncoder,
		ask: func(encoder *tiktoken.Tiktoken) string {
			tokens := encoder.Encode("amber7 birches, größer<|end|>", []string{"all"}, nil)
			return fmt.Sprintln(tokens, encoder.Decode(tokens))
		},
		answerHas:           "9999] amber7 birches, größer",
		mostOrdinaryPercent: 5,
	}.check(t)
}

func TestAhoCorasick(t *testing.T) {
	library[*ahocorasick.Matcher]{
		build: func() *ahocorasick.Matcher { return ahocorasick.NewStringMatcher(words(10)) },
		ask: func(m *ahocorasick.Matcher) string {
			text := []byte("an amber7, a birch1, and again amber7")
			return fmt.Sprintln(slices.Sorted(slices.Values(m.MatchThreadSafe(text))), m.Contains(text), m.Contains(text[:8]))
		},
		answerHas: "[1 7] true false",
	}.check(t)
}

// Match, unlike MatchThreadSafe, counts in the nodes of the trie.
func TestAhoCorasickThatCountsInItsNodes(t *testing.T) {
	library[*ahocorasick.Matcher]{
		build:               func() *ahocorasick.Matcher { return ahocorasick.NewStringMatcher(words(10)) },
		ask:                 func(m *ahocorasick.Matcher) string { return fmt.Sprint(m.Match([]byte("amber7 birch1 amber7"))) },
		answerHas:           "[7 1]",
		rules:               []frozen.Rule{frozen.Mutable("github.com/cloudflare/ahocorasick.node.counter")},
		mostOrdinaryPercent: 100,
	}.check(t)
}
