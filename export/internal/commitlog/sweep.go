package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/lake"
)

// NewWriter implements [lake.Staging].
func (*Log) NewWriter() string { return randomID() }

// StagedName implements [lake.Staging].
func (l *Log) StagedName(writer string, serial int, holdsDeadLetters bool) string {
	folder := stagingFolder
	if holdsDeadLetters && l.setup.RejectedTo != nil {
		folder = l.stagingElsewhere()
	}
	return fmt.Sprintf("%s%s-%d%s", folder, writer, serial, stagedEnding)
}

// Stage implements [lake.Staging].
func (l *Log) Stage(ctx context.Context, name string, content *io.SectionReader) error {
	// Nobody else has this name: if it is taken, the store has retried a write that had worked.
	if err := l.store.Create(ctx, name, content); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("staging a file: %w", err)
	}
	return nil
}

// Discard implements [lake.Staging].
func (l *Log) Discard(ctx context.Context, files []lake.File) {
	_ = each(ctx, files, func(ctx context.Context, file lake.File) error { return l.store.Delete(ctx, file.Staged) })
}

// Recover publishes the head, and sweeps staged files up: at first all, and later
// those that have lain since the last look.
func (l *Log) Recover(ctx context.Context) (again time.Time, err error) {
	for {
		err := l.blamePruning(ctx, l.recoverOnce(ctx))
		if !errors.Is(err, lake.ErrOvertaken) {
			return l.nextSweep, err
		}
		if _, err := l.Refresh(ctx); err != nil {
			return l.nextSweep, err
		}
	}
}

func (l *Log) recoverOnce(ctx context.Context) error {
	if err := l.learnID(ctx); err != nil {
		return err
	}
	if err := l.publish(ctx); err != nil {
		return err
	}
	if err := l.prune(ctx); err != nil || time.Now().Before(l.nextSweep) {
		return err
	}
	staged, err := l.listStaged(ctx)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(slices.Clone(staged), func(name string) bool {
		_, suspect := slices.BinarySearch(l.suspects, name)
		return !suspect && !l.nextSweep.IsZero()
	})
	if err := l.sweep(ctx, stale); err != nil {
		return err
	}
	l.suspects, l.nextSweep = staged, time.Now().Add(l.setup.SweepInterval)
	return nil
}

func (l *Log) listStaged(ctx context.Context) (names []string, err error) {
	folders := []string{stagingFolder}
	if l.setup.RejectedTo != nil {
		folders = append(folders, l.stagingElsewhere())
	}
	for _, folder := range folders {
		for name, err := range l.store.List(ctx, folder) {
			if err != nil {
				return nil, fmt.Errorf("listing staged files: %w", err)
			}
			if !strings.Contains(name[len(folder):], "/") { // or it is of a job that sends its dead letters here
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, nil
}

// sweep deletes staged files. Their writers may be alive, so it revokes them
// first. What they committed before that is published by then, like any commit
// that has a successor.
func (l *Log) sweep(ctx context.Context, names []string) error {
	var writers []string
	for _, name := range names {
		if writer, ok := writerOf(name); ok && !slices.Contains(writers, writer) {
			writers = append(writers, writer)
		}
	}
	if len(writers) > 0 {
		_, err := l.commit(ctx, change{Change: lake.Change{Generation: l.head.Generation}, revoked: writers})
		allWritersEnded := errors.Is(err, lake.ErrOvertaken) && l.head.IsOver()
		if err != nil && !allWritersEnded {
			return err
		}
	}
	if err := each(ctx, names, l.store.Delete); err != nil {
		return fmt.Errorf("deleting leftover files: %w", err)
	}
	return nil
}
