package records

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func BenchmarkAppend(b *testing.B) {
	buffer, err := NewBuffer(Options{})
	must(b, err)
	defer buffer.Close()
	record := make([]byte, 40)
	for i := 1; b.Loop(); i++ {
		if err := buffer.Append(record); err != nil {
			b.Fatal(err)
		}
		if i%(1<<20) == 0 {
			must(b, buffer.Reset())
		}
	}
}

// BenchmarkSort appends, sorts and scans 500,000 records of 40 bytes.
func BenchmarkSort(b *testing.B) {
	for name, c := range map[string]struct {
		limit int64
		order Order
	}{
		"bytewise":   {},
		"key":        {order: Order{Key: func(r []byte) []byte { return r[:16] }}},
		"comparator": {order: Order{Compare: bytes.Compare}},
		"spilled":    {limit: 4 << 20},
	} {
		b.Run(name, func(b *testing.B) {
			s, err := NewSorter(Options{MemoryLimit: c.limit}, c.order)
			must(b, err)
			defer s.Close()
			record, rng := make([]byte, 40), rand.NewPCG(1, 1)
			for b.Loop() {
				for range 500_000 {
					binary.BigEndian.PutUint64(record, rng.Uint64())
					if err := s.Append(record); err != nil {
						b.Fatal(err)
					}
				}
				for _, err := range s.Sorted(b.Context()) {
					if err != nil {
						b.Fatal(err)
					}
				}
				must(b, s.Reset())
			}
		})
	}
}

func BenchmarkTypedSort(b *testing.B) {
	s := newTyped(b, Options{MemoryLimit: 4 << 20}, TypedOrder[event]{Key: eventKey}, nil)
	rng := rand.New(rand.NewPCG(1, 1))
	for b.Loop() {
		for i := range 200_000 {
			if err := s.Append(event{User: "someone", Score: rng.Int32(), serial: i}); err != nil {
				b.Fatal(err)
			}
		}
		for _, err := range s.Sorted(b.Context()) {
			if err != nil {
				b.Fatal(err)
			}
		}
		must(b, s.Reset())
	}
}
