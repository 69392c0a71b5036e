//go:build switches

package main

import "github.com/memyard/memyard/test/stored/testdata/shapes"

func use(s shapes.Shape) { shapes.IsSquare(s) }
