package extent_test

import (
	"fmt"

	"github.com/memyard/memyard/extent"
)

func Example() {
	file := extent.NewSegregated(1 << 20)
	first, _ := file.Alloc(4096)
	second, _ := file.Alloc(1000)
	fmt.Println(first, second)

	fmt.Println(file.Free(first+1024, 3072)) // any part will do
	fmt.Println(file.Free(first, 4096))
	for offset, size := range file.FreeRanges() {
		fmt.Println("free:", offset, size)
	}
	// Output:
	// 0 4096
	// <nil>
	// extent: double free: some of the 4096 units at 0 are free already; free each range once
	// free: 1024 3072
	// free: 5096 1043480
}

// The free list of a reopened file is rebuilt from its index.
func ExampleFirstFit_AllocAt() {
	file := extent.NewFirstFit(1 << 40)
	for offset, size := range map[int64]int64{0: 512, 2048: 100} {
		if err := file.AllocAt(offset, size); err != nil {
			fmt.Println("corrupt index:", err)
		}
	}
	fmt.Println(file.Alloc(1000))
	fmt.Println(file.Alloc(1000))
	// Output:
	// 512 true
	// 2148 true
}

func ExampleBuddy() {
	device := extent.NewBuddy(1<<30, 256)
	fmt.Println(device.Alloc(100))
	fmt.Println(device.Alloc(1000))
	fmt.Println(device.BlockAt(1500))
	// Output:
	// 0 true
	// 1024 true
	// 1024 1024 true
}
