// Command counter loads a drawing if there is one, and saves another. It never asks for an area.
package main

import (
	"errors"
	"io/fs"
	"log"
	"os"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/test/stored/testdata/shapes"
)

func main() {
	old, err := frozen.Load[shapes.Drawing](os.Args[1], frozen.Options{})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Fatal(err)
	}
	if err := frozen.Save(os.Args[1], shapes.New(len(old.Shapes))); err != nil {
		log.Fatal(err)
	}
}
