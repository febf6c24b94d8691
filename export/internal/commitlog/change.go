package commitlog

import (
	"fmt"
	"slices"

	"github.com/karrow-go/karrow/internal/lake"
)

// change is what is to be committed. Whether it may be, and with what result, is
// decided here, without I/O.
type change struct {
	lake.Change
	revoked  []string
	complete bool
}

// conflict says why the change cannot come after a commit. Its errors match lake.ErrOvertaken.
func (c change) conflict(earlier commit) error {
	isRetriedThere := func(file lake.File) bool {
		return slices.ContainsFunc(earlier.Retried, func(theirs lake.File) bool { return theirs.Path == file.Path })
	}
	switch {
	case slices.Contains(earlier.Revoked, c.Writer):
		return fmt.Errorf("%w: commit %d revoked this writer", lake.ErrOvertaken, earlier.Number)
	case slices.ContainsFunc(c.Retried, isRetriedThere):
		return fmt.Errorf("%w: commit %d has retried these dead letters", lake.ErrOvertaken, earlier.Number)
	}
	if err := c.Conflict(earlier.State); err != nil {
		return fmt.Errorf("%w, as of commit %d", err, earlier.Number)
	}
	return nil
}

// after makes the commit that follows head, with which the change has no conflict.
func (c change) after(head commit, token string) commit {
	next := head.successor(token, head.After(c.Change), c.Totals())
	next.Ranges, next.Gaps, next.Retried, next.Revoked, next.Complete = c.Ranges, c.Gaps, c.Retried, c.revoked, c.complete
	next.MayAbridge = head.MayAbridge
	if base := head.lastBase(); next.MayAbridge && base.suits(next.Positions) && !next.Retention.outlives(base, next.Number) {
		next.Base = base
	}
	next.Files, next.DeadLetters = slices.Clone(c.Files), slices.Clone(c.DeadLetters)
	for i, file := range next.Files {
		next.Files[i].Path = file.Path + lake.PartName(next.Number, i, token) + dataEnding
	}
	for i, file := range next.DeadLetters {
		next.DeadLetters[i].Path = lake.DeadLetterName(file.Staged, lake.PartName(next.Number, i, token))
	}
	return next
}
