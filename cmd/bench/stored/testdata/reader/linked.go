//go:build linked

package main

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/gaissmai/bart"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/yl2chen/cidranger"
	"golang.org/x/text/language"

	"github.com/memyard/memyard/cmd/bench/stored/testdata/ask"
	"github.com/memyard/memyard/frozen"
)

// This follows the advice for types whose methods the linker may have left out.
func init() {
	frozen.RegisterBuilder[*roaring.Bitmap]((*roaring.Bitmap).Add, (*roaring.Bitmap).RunOptimize)
	frozen.RegisterBuilder[*bart.Table[int]]((*bart.Table[int]).Insert)
	frozen.RegisterBuilder[cidranger.Ranger](cidranger.NewPCTrieRanger, cidranger.NewBasicRangerEntry)
	frozen.RegisterBuilder[*ast.Module](ast.MustParseModule)
	frozen.RegisterBuilder[ask.Login](language.MustParse)
}
