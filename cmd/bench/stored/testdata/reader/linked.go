//go:build linked

package main

import (
	"errors"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/gaissmai/bart"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/yl2chen/cidranger"
	"golang.org/x/text/language"

	"github.com/memyard/memyard/cmd/bench/stored/testdata/ask"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// This follows the advice for types whose methods the linker may have left out.
func init() {
	if err := errors.Join(
		typenames.RegisterBuilder(reflect.TypeFor[*roaring.Bitmap](), (*roaring.Bitmap).Add, (*roaring.Bitmap).RunOptimize),
		typenames.RegisterBuilder(reflect.TypeFor[*bart.Table[int]](), (*bart.Table[int]).Insert),
		typenames.RegisterBuilder(reflect.TypeFor[cidranger.Ranger](), cidranger.NewPCTrieRanger, cidranger.NewBasicRangerEntry),
		typenames.RegisterBuilder(reflect.TypeFor[*ast.Module](), ast.MustParseModule),
		typenames.RegisterBuilder(reflect.TypeFor[ask.Login](), language.MustParse),
	); err != nil {
		panic(err)
	}
}
