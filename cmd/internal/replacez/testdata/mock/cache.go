// Package ristretto is a mock, written for these tests. It has only the shapes that replace-z edits.
package ristretto

import "github.com/dgraph-io/ristretto/v2/z"

func Manual() bool { return len(z.CallocNoRef(1, "mock")) > 0 }
