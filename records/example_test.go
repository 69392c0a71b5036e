package records_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/memyard/memyard/records"
)

func ExampleSorter() {
	sorter, err := records.NewSorter(records.Options{MemoryLimit: 64 << 20}, records.Order{})
	if err != nil {
		panic(err)
	}
	defer sorter.Close()

	for _, fruit := range []string{"pear", "apple", "fig"} {
		if err := sorter.Append([]byte(fruit)); err != nil {
			panic(err)
		}
	}
	for record, err := range sorter.Sorted(context.Background()) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s\n", record)
	}
	// Output:
	// apple
	// fig
	// pear
}

// Each record is an 8-byte count followed by a word, which is its key.
func ExampleOrder_combine() {
	sorter, err := records.NewSorter(records.Options{}, records.Order{
		Key: func(record []byte) []byte { return record[8:] },
		Combine: func(soFar, next []byte) []byte {
			binary.BigEndian.PutUint64(soFar, binary.BigEndian.Uint64(soFar)+binary.BigEndian.Uint64(next))
			return soFar
		},
	})
	if err != nil {
		panic(err)
	}
	defer sorter.Close()

	for word := range strings.FieldsSeq("to be or not to be") {
		err := sorter.AppendFunc(8+len(word), func(record []byte) {
			binary.BigEndian.PutUint64(record, 1)
			copy(record[8:], word)
		})
		if err != nil {
			panic(err)
		}
	}
	for record, err := range sorter.Sorted(context.Background()) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s %d\n", record[8:], binary.BigEndian.Uint64(record))
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}

func ExampleBuffer() {
	buffer, err := records.NewBuffer(records.Options{TotalLimit: 12})
	if err != nil {
		panic(err)
	}
	defer buffer.Close()

	for _, event := range []string{"start", "", "stop", "restart"} {
		if err := buffer.Append([]byte(event)); err != nil {
			fmt.Println(err)
		}
	}
	for record, err := range buffer.All() {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%q\n", record)
	}
	// Output:
	// records: total limit reached: no room for 7 more bytes with 9 of 12 in use
	// "start"
	// ""
	// "stop"
}

func ExampleTypedSorter() {
	type score struct {
		Player string
		Points int
	}
	sorter, err := records.NewTypedSorter(records.Options{MemoryLimit: 64 << 20}, records.TypedOrder[score]{
		Key: func(key []byte, s score) []byte {
			key = records.AppendInt(key, s.Points, records.Descending)
			return records.AppendString(key, s.Player, records.Ascending)
		},
	})
	if err != nil {
		panic(err)
	}
	defer sorter.Close()

	for _, s := range []score{{"Cy", 7}, {"Bo", -2}, {"Al", 7}, {"Di", 300}} {
		if err := sorter.Append(s); err != nil {
			panic(err)
		}
	}
	for s, err := range sorter.Sorted(context.Background()) {
		if err != nil {
			panic(err)
		}
		fmt.Println(s.Player, s.Points)
	}
	// Output:
	// Di 300
	// Al 7
	// Cy 7
	// Bo -2
}
