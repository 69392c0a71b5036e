package main

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A size is a flag's number of bytes. Every unit is a power of 1024, as for sort.
type size int64

var (
	sizeSyntax = regexp.MustCompile(`^([\d.]+)\s*(?:b|([kmgt])(?:i?b)?)?\s*$`)
	unitShifts = map[string]int{"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
)

func (s *size) Set(text string) error {
	if parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		number, err := strconv.ParseFloat(parts[1], 64)
		if bytes := math.Ldexp(number, unitShifts[parts[2]]); err == nil && bytes >= 1 && bytes < math.MaxInt64 {
			*s = size(bytes)
			return nil
		}
	}
	return errors.New("want a positive size such as 500KiB, 64MiB or 2GiB")
}

func (s *size) String() string { return strconv.FormatFloat(float64(*s)/(1<<20), 'f', -1, 64) + "MiB" }
