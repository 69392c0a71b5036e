package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// A column names one column of the recorded pages.
type column struct {
	suite, section string
	title          string // how its heading starts
}

func (c column) String() string {
	return fmt.Sprintf("the column %q of %s/%s", c.title, c.suite, c.section)
}

// read returns the best round of each side that has a figure in the column.
func (c column) read() (found measure.Column, err error) {
	sections, err := measure.ReadPage(measure.Dir, c.suite)
	if err != nil {
		return found, err
	}
	for block := range strings.SplitSeq(sections[c.section], "\n\n") {
		lines := strings.Split(strings.TrimSpace(block), "\n")
		place := slices.IndexFunc(cellsOf(lines[0]), func(heading string) bool { return strings.HasPrefix(heading, c.title) })
		if place < 1 {
			continue
		}
		for _, line := range lines[2:] { // after the rule below the headings
			cells := cellsOf(line)
			figure, _, _ := strings.Cut(cells[place], " ")
			if figure == "" || strings.Contains(cells[0], measure.RatioSign) {
				continue
			}
			best, err := strconv.ParseFloat(figure, 64)
			if err != nil {
				return found, fmt.Errorf("%v: %w", c, err)
			}
			found.Figures = append(found.Figures, measure.Figure{Name: cells[0], Best: best})
		}
		return found, nil
	}
	return found, fmt.Errorf("%v is not recorded", c)
}

func cellsOf(line string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "| "), " |"), " | ")
}
