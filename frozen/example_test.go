package frozen_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/memyard/memyard/frozen"
)

type Product struct {
	Title string
	Tags  []string
}

func ExampleCopy() {
	catalogue := map[string]*Product{"A1": {"Kettle", []string{"kitchen", "steel"}}}

	catalogue, err := frozen.Copy(catalogue, frozen.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(catalogue["A1"].Title, catalogue["A1"].Tags)

	changed := frozen.Thaw(catalogue["A1"]) // to change something, work on a copy
	changed.Title = "Teapot"
	fmt.Println(changed.Title, catalogue["A1"].Title)
	// Output:
	// Kettle [kitchen steel]
	// Teapot Kettle
}

func ExampleThaw() {
	products, err := frozen.Copy([]Product{{"Kettle", []string{"steel"}}, {"Pan", []string{"steel"}}}, frozen.Options{})
	if err != nil {
		log.Fatal(err)
	}
	changed := frozen.Thaw(products)
	changed[0].Tags[0] = "copper" // the equal tags were stored once, and are apart again
	fmt.Println(changed, products)
	// Output: [{Kettle [copper]} {Pan [steel]}] [{Kettle [steel]} {Pan [steel]}]
}

func ExampleSave() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "catalogue")

	if err := frozen.Save(path, map[string]*Product{"A1": {Title: "Kettle"}}); err != nil {
		panic(err)
	}
	catalogue, err := frozen.Load[map[string]*Product](path, frozen.Options{})
	fmt.Println(catalogue["A1"].Title, err)
	// Output: Kettle <nil>
}

func ExampleLoad() {
	catalogue, err := frozen.Load[map[string]*Product]("no such file", frozen.Options{})
	if err != nil { // the first start, or a changed type
		if catalogue, err = frozen.Copy(map[string]*Product{"A1": {Title: "Kettle"}}, frozen.Options{}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(catalogue["A1"].Title)
	// Output: Kettle
}

// A Label fills a cache when it is first read.
type Label struct{ Text, upper string }

func (l *Label) Upper() string {
	if l.upper == "" {
		l.upper = strings.ToUpper(l.Text)
	}
	return l.upper
}

func ExampleRehearse() {
	build := func() []*Label { return []*Label{{Text: "new"}} }
	read := func(labels []*Label) { labels[0].Upper() }

	err := frozen.Rehearse(build(), frozen.Options{}, read)
	fmt.Println(strings.Contains(err.Error(), "Label.upper"))

	filled := frozen.Options{Rules: []frozen.Rule{frozen.Prepare(func(l *Label) { l.Upper() })}}
	fmt.Println(frozen.Rehearse(build(), filled, read))
	// Output:
	// true
	// <nil>
}
