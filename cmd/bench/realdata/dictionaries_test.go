//go:build libraries

package realdata

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-ego/gse"
	"github.com/ikawaha/kagome-dict/dict"
	"github.com/ikawaha/kagome-dict/ipa"
	"github.com/ikawaha/kagome/v2/tokenizer"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
)

func TestGse(t *testing.T) {
	library[*gse.Segmenter]{
		build: func() *gse.Segmenter {
			segmenter := &gse.Segmenter{SkipLog: true}
			measure.Must(segmenter.LoadDictStr("世界 900 n\n人口 800 n\n世界人口 300 n\n七十 50 m\n七十亿 40 m\n有 999 v\n" + forWords(100, "%s 10 n\n")))
			return segmenter
		},
		ask: func(s *gse.Segmenter) string {
			const text = "世界人口有七十亿 birch8"
			return fmt.Sprintln(s.Cut(text), s.CutSearch(text, true), s.CutAll(text), s.String(text, true))
		},
		answerHas: "[世界人口 有 七十亿",
	}.check(t)
}

func askKagome(t *tokenizer.Tokenizer) string {
	var answer strings.Builder
	for _, token := range t.Tokenize("すもももももももものうち、メムヤード") {
		fmt.Fprint(&answer, token.Surface, token.Features())
	}
	return answer.String()
}

// The dictionary is loaded without its readings, since each of the many collections would mark them.
func TestKagome(t *testing.T) {
	library[*dict.Dict]{
		build:     func() *dict.Dict { return must(dict.LoadShrink(KagomeFile())) },
		ask:       func(d *dict.Dict) string { return askKagome(must(tokenizer.New(d))) },
		answerHas: "すもも[名詞 一般 * *]も[助詞",
	}.check(t)
}

// A package-level variable holds this dictionary for good, so a copy would only double it.
func TestKagomesOwnDictionaryIsKept(t *testing.T) {
	inCheckedChild(t, func() {
		original := library[*tokenizer.Tokenizer]{build: func() *tokenizer.Tokenizer { return must(tokenizer.New(ipa.DictShrink())) }}.fresh()
		var report frozen.Report
		copied := must(frozen.Copy(original, frozen.Options{Report: &report}))
		collectImages()
		if got, want := askKagome(copied), askKagome(original); got != want || report.CopyBytes > 1<<20 {
			t.Errorf("got %s, want %s\n%v", got, want, report)
		}
	})
}
