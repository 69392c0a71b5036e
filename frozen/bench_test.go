package frozen

import "testing"

func BenchmarkCopy(b *testing.B) {
	c := newCatalogue(100_000)
	for b.Loop() {
		mustCopy(b, c, Options{})
	}
}

func BenchmarkLoad(b *testing.B) {
	path := mustSave(b, newCatalogue(100_000))
	for b.Loop() {
		if _, err := Load[*catalogue](path, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkThawOneProduct(b *testing.B) {
	p := newCatalogue(1).Products[0]
	b.ReportAllocs()
	for b.Loop() {
		Thaw(p)
	}
}
