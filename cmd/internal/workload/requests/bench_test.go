package requests

import "testing"

func BenchmarkHandlers(b *testing.B) {
	bodies := makeBodies()
	for _, side := range []struct {
		name   string
		handle Handler
	}{{"go-careful", CarefulOnGoHeap}, {Arena, InPooledArenas(InArena)}, {CarefulArena, InPooledArenas(CarefulInArena)}} {
		b.Run(side.name, func(b *testing.B) {
			var sum checksum
			for i := range b.N {
				if err := side.handle(bodies[i%len(bodies)], &sum); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
