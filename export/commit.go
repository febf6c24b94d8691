package export

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/tracing"
)

// outcome is what has become of a commit in the background.
type outcome struct {
	change lake.Change
	fate   lake.Fate
	err    error
}

// pending reports whether there is anything to commit.
func (w *writer) pending() bool {
	return w.files != nil || len(w.gaps)+len(w.retried) > 0 || slices.ContainsFunc(lake.Advances(w.start, w.reached), lake.Advance.Matters)
}

// deadline is when Follow's timer commits what is pending.
func (w *writer) deadline() time.Time {
	if w.waitingSince.IsZero() {
		w.waitingSince = time.Now()
	}
	return w.waitingSince.Add(w.options.Interval)
}

func (w *writer) due(at lake.Moment) bool {
	return w.files != nil && (w.files.Due(at) || w.options.Follow && time.Now().After(w.deadline()))
}

// commit ends the open files, and starts to commit all that is pending.
func (w *writer) commit() error {
	if w.fault != nil || !w.pending() {
		return w.fault
	}
	if w.files != nil {
		w.fault = w.files.EndAll()
	}
	if err := w.settle(true); err != nil {
		return err
	}
	change := lake.Change{
		Writer: w.id, Generation: w.admitted.Generation, Ranges: lake.Advances(w.start, w.reached), Types: w.types, Gaps: w.gaps,
		Retried: w.retried, RecordTypes: w.passedOver,
	}
	files, positions, result := w.files, maps.Clone(w.reached), make(chan outcome, 1)
	w.start, w.gaps, w.files, w.waitingSince = positions, nil, nil, time.Time{}
	w.retried, w.passedOver, w.redoing = nil, nil, false
	w.committing, w.filteredInCommit, w.filtered = result, w.filtered, 0
	go func() { result <- w.commitTraced(change, files, positions) }()
	return nil
}

// commitTraced also keeps a panic in a user's store from ending the process.
func (w *writer) commitTraced(change lake.Change, files *lake.FileSet, positions offsetrange.Positions) outcome {
	result := outcome{change: change, fate: lake.Unknown}
	var offsets int64
	for _, advance := range change.Ranges {
		if advance.From != nil && advance.Until != nil {
			offsets += max(advance.Until.Offset-advance.From.Offset, 0)
		}
	}
	err := guard.Call(func() error {
		return w.session.Trace(w.storeCtx, tracing.Span{Kind: tracing.Commit}, func(context.Context) tracing.Outcome {
			result = w.commitInBackground(change, files, positions)
			return tracing.Outcome{Offsets: offsets, Err: result.err}
		})
	})
	result.err = err
	return result
}

// commitInBackground waits until the files, if any, are staged, and takes the change through the seam.
func (w *writer) commitInBackground(change lake.Change, files *lake.FileSet, positions offsetrange.Positions) outcome {
	var err error
	if files != nil {
		change.Ledger = files.Ledger
		change.Files, change.DeadLetters, err = files.Staged()
	}
	if err == nil {
		err = w.meetRecordTypes(w.storeCtx, change.RecordTypes)
	}
	fate := lake.Void
	if err == nil {
		fate, err = w.destination.Commit(w.storeCtx, change)
	}
	switch {
	case fate == lake.Void && files != nil:
		files.Discard(w.storeCtx)
	case fate == lake.Committed:
		w.session.Logger.DebugContext(w.storeCtx, "export committed", "files", len(change.Files))
		w.lag.Reach(positions)
		if w.onCommit != nil {
			w.onCommit(positions)
		}
	}
	return outcome{change, fate, err}
}

// settle takes the outcome of the commit that is under way.
func (w *writer) settle(wait bool) error {
	if w.committing == nil || !wait && len(w.committing) == 0 {
		return w.fault
	}
	result := <-w.committing
	w.committing = nil
	if result.fate == lake.Committed {
		w.progress.Committed.Filtered += w.filteredInCommit
		w.count(result.change)
	}
	if result.err != nil {
		w.fault = result.err
		if result.fate != lake.Void && w.storeCtx.Err() != nil {
			w.progress.Committed.Unpublished = true
			w.session.Logger.WarnContext(w.storeCtx, "the export was stopped before it had published its last commit; the next run will", "error", result.err)
		}
	}
	return w.fault
}

// flush commits all that is pending, and waits until it is published.
func (w *writer) flush() error {
	if err := w.commit(); err != nil {
		return err
	}
	return w.settle(true)
}

// close gives up what is not committed.
func (w *writer) close() {
	_ = w.settle(true) // An earlier error is why we are here, or flush has told this one.
	w.discardFiles()
}

func (w *writer) discardFiles() {
	if w.files != nil {
		w.files.Discard(w.storeCtx)
		w.files = nil
	}
}
