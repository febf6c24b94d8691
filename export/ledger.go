package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// storeCalls is how many files are staged, published or deleted at once.
	storeCalls = 8
	// createAttempts bounds the retries of a commit. Stores retry their requests themselves.
	createAttempts = 3
	noCommit       = -1
)

// ledger is a run's view of the destination's log. It belongs to one goroutine at a time.
//
// Nobody adds to the log before the last commit's files are published, so only
// the head can ever be unfinished. Commits are never deleted, or a stalled writer
// could create an old number again.
type ledger struct {
	store Store
	head  commit
	// published says that the head is known to fit its neighbours, and its files to
	// have only their final names.
	published bool
	probed    bool
	audited   bool
	// occupant is a name that the audit saw, and that only a log can account for.
	occupant string
}

func newLedger(store Store) *ledger { return &ledger{store: store, head: commit{Number: noCommit}} }

func (l *ledger) read(ctx context.Context, number int64) (c commit, found bool, err error) {
	data, err := l.store.Read(ctx, commitName(number))
	if errors.Is(err, fs.ErrNotExist) {
		return c, false, nil
	} else if err != nil {
		return c, false, fmt.Errorf("reading the destination's log: %w", err)
	}
	c, err = decodeCommit(number, data)
	return c, err == nil, err
}

// mustRead reads a commit that is known to have been made.
func (l *ledger) mustRead(ctx context.Context, number int64) (commit, error) {
	c, found, err := l.read(ctx, number)
	if err == nil && !found {
		return c, fmt.Errorf("%w: %s is missing", ErrDamaged, commitName(number))
	}
	return c, err
}

func (l *ledger) moveTo(head commit) error {
	err := head.checkParent(l.head)
	if err == nil {
		l.head, l.published = head, false
	}
	return err
}

// advanceTo makes a later commit the head, if it exists.
func (l *ledger) advanceTo(ctx context.Context, number int64) (found bool, err error) {
	c, found, err := l.read(ctx, number)
	if !found {
		return false, err
	}
	return true, l.moveTo(c)
}

// findHead goes to the log's end, and the first time audits the destination.
// It passes over revocations, so a writer must take a new ID afterwards.
func (l *ledger) findHead(ctx context.Context) error {
	if l.audited {
		return l.search(ctx)
	}
	err := l.audit(ctx)
	l.audited = err == nil
	return err
}

// search doubles its step until it is past the log's end, and then halves it.
func (l *ledger) search(ctx context.Context) error {
	for step, growing := int64(1), true; step > 0; {
		found, err := l.advanceTo(ctx, l.head.Number+step)
		if err != nil {
			return err
		}
		growing = growing && found
		if growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	return nil
}

// begin writes the first commit, unless another run comes first.
func (l *ledger) begin(ctx context.Context, first state, gaps []offsetrange.Gap) (won bool, err error) {
	outcome, err := l.append(ctx, commit{Token: randomID(), state: first, Gaps: gaps})
	return outcome == committed, err
}

// fate is what has become of a change.
type fate int

const (
	void fate = iota // its files can be deleted
	unknown
	committed
)

// commit adds a change to the log, after any that other writers have added, and
// publishes its files. There may be an error even if it is committed.
func (l *ledger) commit(ctx context.Context, c change) (fate, error) {
	for {
		if err := c.conflict(l.head); err != nil {
			return void, err
		}
		behind, err := l.advanceTo(ctx, l.head.Number+1)
		if err != nil {
			return void, err
		}
		if behind {
			continue
		}
		if err := l.publish(ctx); err != nil {
			return void, err
		}
		switch outcome, err := l.append(ctx, c.after(l.head, randomID())); {
		case err != nil:
			return outcome, err
		case outcome == committed:
			return committed, l.publish(ctx)
		}
	}
}

// append tries to create a commit. Without an error, the head is then that
// commit, or the one that took its number.
func (l *ledger) append(ctx context.Context, next commit) (fate, error) {
	data, err := next.encode()
	if err == nil {
		err = l.probe(ctx)
	}
	if err != nil {
		return void, err
	}
	for range createAttempts {
		err = create(ctx, l.store, commitName(next.Number), data)
		if err == nil {
			return committed, l.moveTo(next)
		}
		// Even a refusal may be the store's answer to its own retry of our write.
		stored, found, readErr := l.read(ctx, next.Number)
		if readErr != nil {
			return unknown, fmt.Errorf("committing: %w; %w", err, readErr)
		}
		if found && stored.Token == next.Token {
			return committed, l.moveTo(stored)
		} else if found {
			return void, l.moveTo(stored)
		}
	}
	return unknown, fmt.Errorf("committing: %w", err) // a write may still be on its way
}

// probe proves, before a run's first commit, that the store refuses to create an object twice.
func (l *ledger) probe(ctx context.Context) error {
	for attempt := 0; !l.probed; attempt++ {
		if attempt == 2 {
			return invalid.Errorf("%w", ErrUnsafeStore)
		}
		err := create(ctx, l.store, probeName, []byte("karrow checks with this that a name cannot be taken twice.\n"))
		l.probed = errors.Is(err, fs.ErrExist)
		if err != nil && !l.probed {
			return fmt.Errorf("writing to the destination: %w", err)
		}
	}
	return nil
}

func create(ctx context.Context, store Store, name string, data []byte) error {
	return store.Create(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// each works on a few items at a time, and stops at the first error.
func each[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(storeCalls)
	for _, item := range items {
		tasks.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, item)
		})
	}
	return tasks.Wait()
}
