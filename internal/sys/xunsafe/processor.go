package xunsafe

// Processor returns the number that Pin would. The goroutine may move to another processor at
// any time, so it is good only for keeping goroutines off each other's cache lines.
func Processor() int {
	return Inline(func() int {
		processor := Pin()
		Unpin(processor)
		return processor
	})
}
