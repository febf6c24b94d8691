package main

import (
	"fmt"
	"strings"
	"time"
)

// A table is printed as Markdown. Its first row is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print() {
	fmt.Println()
	for i, row := range t {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Printf("|%s\n", strings.Repeat("---|", len(row)))
		}
	}
}

// table lists the contestants' figures, each with its CPU and wall time as a
// ratio to those of the first.
func (s standings) table(title string, contestants []contestant) table {
	t := table{{title, "CPU, ns a record", "CPU ratio", "wall, ms", "wall ratio", "allocations a record", "connections"}}
	first := s[contestants[0].name]
	for _, c := range contestants {
		r := s[c.name]
		t.add(c.name,
			perRow(r.CPU, r.Rows), times(ratio(r.CPU, first.CPU)),
			fmt.Sprintf("%.0f", ratio(r.Wall, time.Millisecond)), times(ratio(r.Wall, first.Wall)),
			fmt.Sprintf("%.4f", r.allocationsPerRow()), fmt.Sprint(r.Connections))
	}
	return t
}

func (r result) allocationsPerRow() float64 { return float64(r.Allocations) / float64(r.Rows) }

func perRow(total time.Duration, rows int64) string {
	return fmt.Sprintf("%.0f", float64(total)/float64(rows))
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

func atLeast(ratio, target float64) string {
	return judged(times(ratio), fmt.Sprintf("at least %gx", target), ratio >= target)
}

func atMost(ratio, target float64) string {
	return judged(times(ratio), fmt.Sprintf("at most %gx", target), ratio <= target)
}

// judged puts a figure beside its target.
func judged(figure, target string, met bool) string {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	return fmt.Sprintf("%s (%s: %s)", figure, target, verdict)
}
