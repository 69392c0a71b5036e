//go:build linked

package main

import "github.com/yl2chen/cidranger"

// This follows the advice for types that the linker has left out.

var builders []any

func init() { builders = []any{cidranger.NewPCTrieRanger, cidranger.NewBasicRangerEntry} }
