package commitlog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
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
	if earlier.Complete {
		return fmt.Errorf("%w: commit %d completed the window", lake.ErrOvertaken, earlier.Number)
	}
	if slices.Contains(earlier.Revoked, c.Writer) {
		return fmt.Errorf("%w: commit %d revoked this writer", lake.ErrOvertaken, earlier.Number)
	}
	for _, a := range c.Ranges {
		if !a.StartsAt(earlier.Positions) {
			return fmt.Errorf("%w: %v stands elsewhere as of commit %d", lake.ErrOvertaken, a.TopicPartition, earlier.Number)
		}
	}
	if _, ok := lake.MergeTypes(c.Types, earlier.Types); !ok {
		return fmt.Errorf("%w: the schema has other fields as of commit %d", lake.ErrOvertaken, earlier.Number)
	}
	return nil
}

// after makes the commit that follows head, with which the change has no conflict.
func (c change) after(head commit, token string) commit {
	next := commit{Number: head.Number + 1, Token: token, Parent: head.Token, State: head.State, Ranges: c.Ranges, Gaps: c.Gaps}
	next.Revoked, next.Complete = c.revoked, c.complete
	next.Types, _ = lake.MergeTypes(c.Types, head.Types)
	next.Positions = offsetrange.Positions{}
	maps.Copy(next.Positions, head.Positions)
	for _, a := range c.Ranges {
		delete(next.Positions, a.TopicPartition)
		if a.Until != nil {
			next.Positions[a.TopicPartition] = *a.Until
		}
	}
	next.MayAbridge = head.MayAbridge
	if next.MayAbridge && head.lastBase().suits(next.Positions) {
		next.Base = head.lastBase()
	}
	name := func(files []lake.File, folder, ending string) []lake.File {
		files = slices.Clone(files)
		for i, file := range files {
			files[i].Path = finalName(folder+file.Path, next, i, ending)
		}
		return files
	}
	next.Files, next.DeadLetters = name(c.Files, "", dataEnding), name(c.DeadLetters, deadLetterFolder, deadLetterEnding)
	return next
}
