package commitlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/karrow-go/karrow/internal/lake"
)

// retention lets commits be deleted, which frees their numbers for a writer that has
// stalled. What keeps it from publishing under one is the order of deletion: a number is
// free only once its predecessor is gone, and publishing begins by reading the predecessor.
type retention struct {
	Keep int64 `json:"keep"`
	// After is the commit that turned retention on. It and all before it stay, so that
	// a writer of the first release meets it, and stops. For the commit after it, the
	// marker of this number in prunedFolder stands in for a missing predecessor.
	After int64 `json:"after"`
}

// outlives reports whether a commit's base would hold the log's floor back for too long.
func (r *retention) outlives(b *base, number int64) bool {
	return r != nil && number-b.Number >= r.Keep
}

// pruning is what a log knows of the deleted commits.
type pruning struct {
	// floor is the highest number in prunedFolder. Commits before it are published, and may be gone.
	floor int64
	// All commits before cleared that may be deleted are gone, except for strays.
	cleared int64
	strays  []int64
}

// retain gives a new commit the retention that this run asks for.
func (l *Log) retain(next commit) commit {
	if l.setup.KeepCommits > 0 {
		next.Retention = &retention{Keep: l.setup.KeepCommits, After: cmp.Or(next.Retention, &retention{After: next.Number}).After}
	}
	return next
}

func (l *Log) isPruned(number int64) bool {
	return l.head.Retention != nil && number > l.head.Retention.After && number < l.floor
}

// forgetPruned drops a head that may be a stalled writer's, under a number that was free again.
func (l *Log) forgetPruned() {
	if l.floor > 0 && l.head.Number <= l.floor {
		l.head = commit{Number: noCommit}
	}
}

func (l *Log) listFloors(ctx context.Context) (floors []int64, _ error) {
	for name, err := range l.List(ctx, prunedFolder) {
		if err != nil {
			return nil, fmt.Errorf("listing the destination's log: %w", err)
		}
		if number, ok := numberIn(name, prunedFolder, ""); ok {
			floors = append(floors, number)
			l.floor = max(l.floor, number)
		}
	}
	return floors, nil
}

// despitePruning reads the log, and does so again if the floor has risen meanwhile.
func (l *Log) despitePruning(ctx context.Context, read func(context.Context) error) error {
	for {
		err := read(ctx)
		mayBePruned := errors.Is(err, lake.ErrDamaged) || err == nil && l.head.Retention != nil
		if !mayBePruned {
			return err
		}
		before := l.floor
		if _, err := l.listFloors(ctx); err != nil {
			return err
		}
		if l.floor == before || err == nil && l.head.Number > l.floor {
			return err
		}
	}
}

// blamePruning tells a writer that has fallen behind the floor from a log that is damaged.
func (l *Log) blamePruning(ctx context.Context, err error) error {
	if !errors.Is(err, lake.ErrDamaged) || l.head.Retention == nil {
		return err
	}
	floors, listErr := l.listFloors(ctx)
	if listErr != nil {
		return listErr
	}
	if len(floors) == 0 || l.head.Number > l.floor {
		return err
	}
	l.audited = false // The next audit finds any commit that we have left below the floor.
	return fmt.Errorf("%w: the log has been pruned past commit %d", lake.ErrOvertaken, l.head.Number)
}

// checkFirstPrunable is the check of the predecessor, for the one commit whose predecessor never goes.
func (l *Log) checkFirstPrunable(ctx context.Context) error {
	r := l.head.Retention
	if r == nil || l.head.Number != r.After+1 {
		return nil
	}
	switch _, err := l.Read(ctx, markerName(prunedFolder, r.After)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("reading the destination's log: %w", err)
	}
	return fmt.Errorf("%w: the log has been pruned, but ends at %s", lake.ErrDamaged, commitName(l.head.Number))
}

// prune deletes the older half of the log, once that is twice as long as is to be kept. The head must be published.
func (l *Log) prune(ctx context.Context) error {
	r := l.head.Retention
	if r == nil {
		return nil
	}
	l.cleared = max(l.cleared, r.After+1)
	if l.head.Number+1-l.cleared >= 2*r.Keep {
		if err := l.raiseFloor(ctx); err != nil {
			return fmt.Errorf("pruning the log: %w", err)
		}
	}
	doomed := slices.Clone(l.strays)
	for number := l.cleared; number < l.floor; number++ {
		doomed = append(doomed, number)
	}
	if err := l.deleteCommits(ctx, doomed); err != nil {
		return fmt.Errorf("pruning the log: %w", err)
	}
	l.strays, l.cleared = nil, max(l.cleared, l.floor)
	return nil
}

func (l *Log) raiseFloor(ctx context.Context) error {
	after := l.head.Retention.After
	oldest, found, err := l.read(ctx, l.head.Number+1-l.head.Retention.Keep)
	if err != nil {
		return err
	}
	if floor := oldest.lastBase().Number; found && floor > max(l.floor, after+1) {
		for _, number := range []int64{after, floor} {
			if err := l.create(ctx, markerName(prunedFolder, number), nil); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	floors, err := l.listFloors(ctx)
	if err != nil {
		return err
	}
	outdated := slices.DeleteFunc(floors, func(number int64) bool { return number == after || number == l.floor })
	return each(ctx, outdated, func(ctx context.Context, number int64) error {
		return l.Delete(ctx, markerName(prunedFolder, number))
	})
}

// deleteCommits takes rising numbers.
func (l *Log) deleteCommits(ctx context.Context, numbers []int64) error {
	for _, number := range numbers { // One at a time: the fence rests on their order.
		if err := l.Delete(ctx, commitName(number)); err != nil {
			return err
		}
	}
	return each(ctx, numbers, func(ctx context.Context, number int64) error {
		return cmp.Or(l.Delete(ctx, markerName(copiedFolder, number)), l.Delete(ctx, markerName(publishedFolder, number)))
	})
}

// noteStrays takes from a listing what is left below the floor.
func (l *Log) noteStrays(listed *inventory) {
	l.strays, l.cleared = nil, l.floor
	for _, number := range listed.numbers() {
		if l.isPruned(number) {
			l.strays = append(l.strays, number)
		}
	}
}
