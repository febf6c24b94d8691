package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
)

const (
	// recentCommits is how many of the newest commits a run compares with their
	// files and markers in any case. Reading all would take too long.
	recentCommits = 32
	// holeReach is how far past its head a writer looks for more commits.
	holeReach = 32
)

// audit finds the head, and holds the log against all else in the destination:
// after a deleted commit, rows would be exported again. The listing comes first,
// so whatever other writers add meanwhile, the log must account for all of it.
func (l *Log) audit(ctx context.Context) error {
	listed, err := takeInventory(ctx, l.Stores)
	if err != nil {
		return err
	}
	l.floor = max(l.floor, listed.floor)
	l.forgetPruned()
	// Two in a row, so that a last commit from another log is named as that.
	for number := max(listed.lastCommit-1, l.floor); number <= listed.lastCommit; number++ {
		if _, err := l.advanceTo(ctx, number); err != nil {
			return err
		}
	}
	if err := l.search(ctx); err != nil {
		return err
	}
	if err := l.checkNoHole(ctx, listed); err != nil {
		return err
	}
	if err := l.checkEnd(listed); err != nil {
		return err
	}
	if l.head.Number == noCommit && listed.occupant != "" { // We would add rows that may be there already.
		return invalid.Errorf("%w: it holds %s, but no log of an export", lake.ErrOtherJob, listed.occupant)
	}
	l.noteStrays(listed)
	return l.checkTokens(ctx, listed)
}

func missing(number int64, evidence string) error {
	return fmt.Errorf("%w: it has %s, but %s is missing", lake.ErrDamaged, evidence, commitName(number))
}

// checkNoHole demands every commit up to the last that has left a trace.
func (l *Log) checkNoHole(ctx context.Context, listed *inventory) error {
	furthest := listed.furthestTrace()
	if l.head.Number == noCommit && furthest.number != noCommit { // The files may as well be another job's.
		return invalid.Errorf("%w, or %w", lake.ErrOtherJob, missing(0, furthest.name))
	}
	for number := int64(0); number <= furthest.number; number++ {
		if listed.commits[number] || l.isPruned(number) {
			continue
		}
		_, found, err := l.read(ctx, number)
		if err != nil {
			return err
		}
		if found { // It was made during the listing.
			continue
		}
		if last := listed.endOfHole(number, furthest.number); last > number {
			return fmt.Errorf("%w, as are the commits after it up to %d", missing(number, furthest.name), last)
		}
		return missing(number, furthest.name)
	}
	return nil
}

// checkEnd demands the commit that completed a window which is marked as finished.
func (l *Log) checkEnd(listed *inventory) error {
	switch {
	case l.head.Complete:
		return nil
	case listed.manifest:
		return missing(l.head.Number+1, manifestName)
	case listed.successful && l.head.Job.Bounded(): // Elsewhere it is from a user's job, such as Spark's.
		return missing(l.head.Number+1, successName)
	}
	return nil
}

// checkTokens notices a commit that was deleted and made anew, by what the first
// one has left. It reads the newest commits, and those whose names look wrong.
func (l *Log) checkTokens(ctx context.Context, listed *inventory) error {
	owners := map[int64][]fileOwner{}
	for number := range listed.markers {
		owners[number] = nil
	}
	for owner := range listed.files {
		owners[owner.number] = append(owners[owner.number], owner)
	}
	maps.DeleteFunc(owners, func(number int64, _ []fileOwner) bool { return l.isPruned(number) })
	var suspects []int64
	for i, number := range slices.Sorted(maps.Keys(owners)) {
		recent := i >= len(owners)-recentCommits
		looksWrong := len(owners[number]) > 1 || len(listed.markers[number]) == 0
		if recent || looksWrong {
			suspects = append(suspects, number)
		}
	}
	return each(ctx, suspects, func(ctx context.Context, number int64) error {
		c, err := l.mustRead(ctx, number)
		if err != nil {
			return err
		}
		if !l.isPruned(number - 1) {
			if err := l.checkPredecessor(ctx, c); err != nil {
				return err
			}
		}
		for _, owner := range owners[number] {
			if owner != c.fileOwner() {
				return fmt.Errorf("%w: %s is not of %s: its own commit is missing, so its rows may be there twice, or it is another export's",
					lake.ErrDamaged, listed.files[owner], commitName(number))
			}
		}
		for _, folder := range listed.markers[number] {
			if _, err := l.marked(ctx, folder, c); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkNeighbours is the audit's stand-in at each commit, where a listing would cost
// too much. A writer that fell behind may have taken a number that pruning has freed.
func (l *Log) checkNeighbours(ctx context.Context) error {
	next := l.head.Number + 1
	checks := []func(context.Context) error{
		func(ctx context.Context) error { return l.checkPredecessor(ctx, l.head) },
		l.checkFirstPrunable,
	}
	traces := []string{markerName(copiedFolder, next)}
	for distance := int64(1); distance <= holeReach; distance *= 2 {
		traces = append(traces, commitName(l.head.Number+distance))
	}
	for _, name := range traces {
		checks = append(checks, func(ctx context.Context) error { return l.checkSuccessor(ctx, name) })
	}
	return each(ctx, checks, func(ctx context.Context, check func(context.Context) error) error { return check(ctx) })
}

func (l *Log) checkPredecessor(ctx context.Context, c commit) error {
	if c.Number <= 0 {
		return nil
	}
	parent, err := l.mustRead(ctx, c.Number-1)
	if err != nil {
		return err
	}
	return c.checkParent(parent)
}

// checkSuccessor demands a commit that follows from the head, if a later one's trace exists.
func (l *Log) checkSuccessor(ctx context.Context, trace string) error {
	_, err := l.Read(ctx, trace)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the destination's log: %w", err)
	}
	successor, found, err := l.read(ctx, l.head.Number+1)
	if err != nil {
		return err
	}
	if !found {
		return missing(l.head.Number+1, trace)
	}
	return successor.checkParent(l.head)
}
