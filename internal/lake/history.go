package lake

import (
	"slices"
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// recentGaps is how many a total lists.
const recentGaps = 16

// History is a destination's last commit, and what all its commits add up to.
type History struct {
	Commit int64
	// Time is zero if the commit does not tell it.
	Time time.Time
	// Totals starts at the commit Since, which is 0 unless there are too many to read.
	Totals
	Since int64
}

// Totals sums up some commits. Its JSON is part of the stored format.
type Totals struct {
	Rows  int64 `json:"rows,omitempty"`
	Files int64 `json:"files,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// Rejected counts the dead letters, less those that have been retried.
	Rejected   int64             `json:"rejected,omitempty"`
	Gaps       int64             `json:"gaps,omitempty"`
	RecentGaps []offsetrange.Gap `json:"recentGaps,omitempty"`
}

// Totals is those of one change.
func (c Change) Totals() (t Totals) {
	for _, file := range c.Files {
		t.Files, t.Rows, t.Bytes = t.Files+1, t.Rows+file.Rows, t.Bytes+file.Bytes
	}
	for _, file := range c.DeadLetters {
		t.Rejected += file.Rows
	}
	for _, file := range c.Retried {
		t.Rejected -= file.Rows
	}
	return t.Plus(Totals{Gaps: int64(len(c.Gaps)), RecentGaps: c.Gaps})
}

// Plus adds the totals of later commits.
func (t Totals) Plus(later Totals) Totals {
	gaps := slices.Concat(t.RecentGaps, later.RecentGaps)
	return Totals{
		Rows: t.Rows + later.Rows, Files: t.Files + later.Files, Bytes: t.Bytes + later.Bytes, Rejected: t.Rejected + later.Rejected,
		Gaps: t.Gaps + later.Gaps, RecentGaps: gaps[max(len(gaps)-recentGaps, 0):],
	}
}
