package frozen_test

import (
	"fmt"
	"log"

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
