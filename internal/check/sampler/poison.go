package sampler

// PoisonByte fills freed memory and red zones. As text it is not UTF-8, and as a
// number it is large.
const PoisonByte = 0xdb

// Poison fills b, out of the sanitizers' sight.
//
//go:norace
func Poison(b []byte) {
	for ; len(b) >= len(poisonWords); b = b[len(poisonWords):] {
		*(*[len(poisonWords)]byte)(b) = poisonWords
	}
	for i := range b {
		b[i] = PoisonByte
	}
}

var poisonWords = func() (words [16]byte) {
	for i := range words {
		words[i] = PoisonByte
	}
	return words
}()

// firstUnpoisoned returns -1 if b is as Poison left it.
//
//go:norace
func firstUnpoisoned(b []byte) int {
	i := 0
	for len(b)-i >= len(poisonWords) && [len(poisonWords)]byte(b[i:]) == poisonWords {
		i += len(poisonWords)
	}
	for ; i < len(b); i++ {
		if b[i] != PoisonByte {
			return i
		}
	}
	return -1
}
