package export

import (
	"fmt"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// change is what a writer wants to commit. Whether it may, and with what result,
// is decided here, without I/O.
type change struct {
	writer string
	ranges []advance
	types  converter.Types // those of the files
	// Each path is only the file's folder, until a commit names it.
	files, deadLetters []storedFile
	gaps               []offsetrange.Gap
	revoked            []string
	complete           bool
}

// advances lists how positions differ.
func advances(from, until offsetrange.Positions) (moved []advance) {
	both := offsetrange.Positions{}
	maps.Copy(both, from)
	maps.Copy(both, until)
	for _, tp := range both.Partitions() {
		if a := (advance{tp, positionOf(from, tp), positionOf(until, tp)}); !samePosition(a.From, a.Until) {
			moved = append(moved, a)
		}
	}
	return moved
}

func positionOf(positions offsetrange.Positions, tp offsetrange.TopicPartition) *offsetrange.Position {
	if position, ok := positions[tp]; ok {
		return &position
	}
	return nil
}

func samePosition(a, b *offsetrange.Position) bool { return a == b || a != nil && b != nil && *a == *b }

// matters is false if only the leader's epoch has changed, which is not worth a commit.
func (a advance) matters() bool {
	return a.From == nil || a.Until == nil || a.From.Offset != a.Until.Offset || a.From.TopicID != a.Until.TopicID
}

// conflict says why the change cannot come after a commit. Its errors match errOvertaken.
func (c change) conflict(earlier commit) error {
	if earlier.Complete {
		return fmt.Errorf("%w: commit %d completed the window", errOvertaken, earlier.Number)
	}
	if slices.Contains(earlier.Revoked, c.writer) {
		return fmt.Errorf("%w: commit %d revoked this writer", errOvertaken, earlier.Number)
	}
	for _, a := range c.ranges {
		if !samePosition(a.From, positionOf(earlier.Positions, a.TopicPartition)) {
			return fmt.Errorf("%w: %v stands elsewhere as of commit %d", errOvertaken, a.TopicPartition, earlier.Number)
		}
	}
	if _, ok := mergeTypes(c.types, earlier.Types); !ok {
		return fmt.Errorf("%w: the schema has other fields as of commit %d", errOvertaken, earlier.Number)
	}
	return nil
}

// after makes the commit that follows head, with which the change has no conflict.
func (c change) after(head commit, token string) commit {
	next := commit{Number: head.Number + 1, Token: token, Parent: head.Token, state: head.state, Ranges: c.ranges, Gaps: c.gaps}
	next.Revoked, next.Complete = c.revoked, c.complete
	next.Types, _ = mergeTypes(c.types, head.Types)
	next.Positions = offsetrange.Positions{}
	maps.Copy(next.Positions, head.Positions)
	for _, a := range c.ranges {
		if delete(next.Positions, a.TopicPartition); a.Until != nil {
			next.Positions[a.TopicPartition] = *a.Until
		}
	}
	name := func(files []storedFile, ending string) []storedFile {
		files = slices.Clone(files)
		for i, file := range files {
			files[i].Path = finalName(file.Path, next, i, ending)
		}
		return files
	}
	next.Files, next.DeadLetters = name(c.files, dataEnding), name(c.deadLetters, deadLetterEnding)
	return next
}
