package workload

import (
	"math"
	"strconv"
)

// FormatNumber formats v with about three significant digits.
func FormatNumber(v float64) string {
	decimals := 0
	switch size := math.Abs(v); {
	case v == math.Trunc(v):
	case size < 10:
		decimals = 2
	case size < 100:
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
