//go:build !switches && !builds

package main

import "github.com/memyard/memyard/test/stored/testdata/shapes"

func use(shapes.Shape) {}
