package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

func (l *ledger) listStaged(ctx context.Context) (names []string, err error) {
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
func (l *ledger) sweep(ctx context.Context, names []string) error {
	var writers []string
	for _, name := range names {
		if writer, ok := writerOf(name); ok && !slices.Contains(writers, writer) {
			writers = append(writers, writer)
		}
	}
	if len(writers) > 0 {
		// Only the end of the window overtakes a revocation, and that ends all writers.
		if _, err := l.commit(ctx, change{revoked: writers}); err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
	}
	if err := each(ctx, names, l.store.Delete); err != nil {
		return fmt.Errorf("deleting leftover files: %w", err)
	}
	return nil
}
