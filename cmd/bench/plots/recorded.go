package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// A table names one table of the recorded pages.
type table struct {
	suite, section string
	title          string // how its first heading starts
}

func (t table) String() string {
	return fmt.Sprintf("the table %q of %s/%s", t.title, t.suite, t.section)
}

var errNotRecorded = errors.New("is not recorded yet")

// read returns the table's cells.
func (t table) read() (headings []string, rows [][]string, err error) {
	sections, err := measure.ReadPage(measure.Dir, t.suite)
	if err != nil {
		return nil, nil, err
	}
	section, ok := sections[t.section]
	if !ok {
		return nil, nil, fmt.Errorf("%s/%s %w", t.suite, t.section, errNotRecorded)
	}
	if headings, rows = findTable(section, t.title); headings == nil {
		return nil, nil, fmt.Errorf("%v is missing", t)
	}
	return headings, rows, nil
}

// number returns the figure of one cell.
func (t table) number(name, column string) (float64, error) {
	headings, rows, err := t.read()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == name })
	j := slices.IndexFunc(headings, func(heading string) bool { return strings.HasPrefix(heading, column) })
	if i < 0 || j < 0 {
		return 0, fmt.Errorf("%v has no row %q or no column %q", t, name, column)
	}
	return leadingNumber(rows[i][j])
}

// firstColumn returns the first figure of each row, which in a table of times is the best.
func (t table) firstColumn() (figures measure.Figures, err error) {
	_, rows, err := t.read()
	for _, row := range rows {
		best, err := leadingNumber(row[1])
		if err != nil {
			return nil, fmt.Errorf("%v: %w", t, err)
		}
		figures = append(figures, measure.Figure{Name: row[0], Best: best})
	}
	return figures, err
}

func leadingNumber(cell string) (float64, error) {
	first, _, _ := strings.Cut(cell, " ")
	return strconv.ParseFloat(first, 64)
}

func findTable(markdown, title string) (headings []string, rows [][]string) {
	for block := range strings.SplitSeq(markdown, "\n\n") {
		if lines := strings.Split(strings.TrimSpace(block), "\n"); strings.HasPrefix(lines[0], "| "+title) {
			for _, line := range lines[2:] { // after the rule below the headings
				rows = append(rows, cellsOf(line))
			}
			return cellsOf(lines[0]), rows
		}
	}
	return nil, nil
}

func cellsOf(line string) []string { return strings.Split(strings.Trim(line, "| "), " | ") }
