//go:build libraries

package realdata

import (
	"path/filepath"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// KagomeFile returns the path of the IPA dictionary, whose own package would hold it for good.
func KagomeFile() string {
	return filepath.Join(measure.ModuleDir("github.com/ikawaha/kagome-dict/ipa@v1.2.7"), "ipa.dict")
}
