package pages

import "testing"

func BenchmarkTakeAndGive(b *testing.B) {
	p := open(b, nil, Options{PageSize: CellPageSize})
	for b.Loop() {
		page, err := p.Take()
		if err != nil {
			b.Fatal(err)
		}
		p.Give(page)
	}
}

func BenchmarkCellAllocAndFree(b *testing.B) {
	var s CellStore
	s.Init(open(b, nil, Options{PageSize: CellPageSize}), nil)
	if _, err := s.Alloc(100); err != nil { // keeps the page in the store
		b.Fatal(err)
	}
	for b.Loop() {
		cell, _ := s.Alloc(100)
		s.Free(cell)
	}
}
