package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/memyard/memyard/internal/sys/bytesize"
)

func main() {
	c := config{patience: 2 * time.Minute}
	flag.Uint64Var(&c.seed, "seed", rand.Uint64N(1e9), "seed of every choice; by default a random one")
	flag.DurationVar(&c.duration, "duration", time.Minute, "how long to run")
	flag.IntVar(&c.goroutines, "goroutines", 16, "how many work at once")
	flag.Func("room", "limit the address space to this `size` beyond what the start takes, such as 96MiB (Linux)", func(text string) (err error) {
		c.room, err = bytesize.Parse(text)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || c.goroutines < 1 || c.duration <= 0 {
		fmt.Fprintln(os.Stderr, "soak takes only flags, and -goroutines and -duration must be positive")
		os.Exit(2)
	}
	if err := soak(c, os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "FAILED with seed %d: %v\n", c.seed, err)
		os.Exit(1)
	}
	fmt.Println("passed")
}
