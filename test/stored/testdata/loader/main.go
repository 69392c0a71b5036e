// Command loader uses a drawing from a frozen file and from a map's. What the linker keeps of
// package shapes depends on the function use, which a test supplies.
package main

import (
	"fmt"
	"os"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/test/stored/testdata/shapes"
)

func main() {
	show(frozen.Load[shapes.Drawing](os.Args[1], frozen.Options{}))
	m := offmap.NewConcurrent[int, shapes.Drawing](offmap.Options{})
	err := m.Restore(os.Args[2])
	drawing, _ := m.Get(1)
	show(drawing, err)
}

func show(d shapes.Drawing, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("got", use(d))
}
