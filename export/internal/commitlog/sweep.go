package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/lake"
)

// NewWriter implements [lake.Staging].
func (*Log) NewWriter() string { return randomID() }

// StagedName implements [lake.Staging].
func (*Log) StagedName(writer string, serial int) string {
	return fmt.Sprintf("%s%s-%d%s", stagingFolder, writer, serial, stagedEnding)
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
	if err := l.publish(ctx); err != nil || time.Now().Before(l.nextSweep) {
		return l.nextSweep, err
	}
	staged, err := l.listStaged(ctx)
	if err != nil {
		return l.nextSweep, err
	}
	stale := slices.DeleteFunc(slices.Clone(staged), func(name string) bool {
		_, suspect := slices.BinarySearch(l.suspects, name)
		return !suspect && !l.nextSweep.IsZero()
	})
	l.suspects, l.nextSweep = staged, time.Now().Add(l.sweepInterval)
	return l.nextSweep, l.sweep(ctx, stale)
}

func (l *Log) listStaged(ctx context.Context) (names []string, err error) {
	for name, err := range l.store.List(ctx, stagingFolder) {
		if err != nil {
			return nil, fmt.Errorf("listing staged files: %w", err)
		}
		names = append(names, name)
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
		// Only the end of the window overtakes a revocation, and that ends all writers.
		if _, err := l.commit(ctx, change{revoked: writers}); err != nil && !errors.Is(err, lake.ErrOvertaken) {
			return err
		}
	}
	if err := each(ctx, names, l.store.Delete); err != nil {
		return fmt.Errorf("deleting leftover files: %w", err)
	}
	return nil
}
