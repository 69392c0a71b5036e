// Package bytesize reads sizes as people write them.
package bytesize

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Parse reads a size such as 512, 64MiB or 1.5g. Every unit is a power of 1024,
// as for sort.
func Parse(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	power := -1
	for i, prefix := range []string{"", "k", "m", "g", "t"} {
		rest, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(unit)), prefix)
		if ok && (rest == "" || rest == "b" || rest == "ib" && i > 0) {
			power = i
		}
	}
	bytes := math.Ldexp(number, 10*power)
	if err != nil || power < 0 || bytes >= math.MaxInt64 {
		return 0, errors.New("want a size such as 500KiB, 64MiB or 2GiB")
	}
	return int64(bytes), nil
}
