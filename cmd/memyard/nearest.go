package main

import (
	"fmt"
	"strings"
)

// unknown is the error for a name that is not among the known ones. It suggests one that is near.
func unknown(what, name string, known []string) error {
	typed := strings.ToLower(name)
	nearest, least := "", max(len(typed)/3, 1)+1
	for _, candidate := range known {
		d := editDistance(typed, candidate)
		if len(typed) >= 3 && strings.HasPrefix(candidate, typed) {
			d = min(d, 1)
		}
		if d < least {
			nearest, least = candidate, d
		}
	}
	if nearest == "" {
		return fmt.Errorf("unknown %s %q", what, name)
	}
	return fmt.Errorf("unknown %s %q; did you mean %q?", what, name, nearest)
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
