//go:build builds

package main

import (
	"github.com/memyard/memyard/test/stored/testdata/shapes"
)

var builder any

func init() { builder = shapes.New }

func use(shapes.Shape) {}
