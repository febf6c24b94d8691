package export

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// writer reads on from the log's positions under one ID, until it is done or is
// overtaken. While it fills the files of one commit, the last is made in the
// background, and has the ledger to itself.
type writer struct {
	*run
	id     string
	staged int

	// The next commit goes from start to reached.
	start, reached offsetrange.Positions
	types          converter.Types
	gaps           []offsetrange.Gap
	files          *fileSet   // nil until there is a row
	shape          *fileShape // nil until there is a row of these types
	// waitingSince is when the oldest of what is uncommitted was read.
	waitingSince time.Time
	// fault is the first failure to write. Nothing is committed after it.
	fault error

	committing chan outcome // nil unless a commit is under way
}

type outcome struct {
	change change
	fate   fate
	err    error
}

// newWriter checks a declared schema again, as another run may have changed the
// log's. One that has only fallen behind may go on, as in a rolling upgrade.
func (r *run) newWriter(positions offsetrange.Positions) (*writer, error) {
	logged := r.ledger.head.Types
	types := withDeclared(logged, r.query.Convert)
	if _, ok := mergeTypes(types, logged); !ok {
		return nil, checkCovered(types, logged)
	}
	return &writer{run: r, id: randomID(), start: positions, reached: maps.Clone(positions), types: types}, nil
}

// adopt takes on what planning has found: gaps, partitions that have come or gone, and fields.
func (w *writer) adopt(plan batch.Plan) error {
	if !sameTypes(plan.Types, w.types) {
		if err := checkCovered(plan.Types, w.types); err != nil { // a Learner at fault, whose commits would all be refused
			return err
		}
		if err := w.commit(); err != nil { // a file has one schema
			return err
		}
		w.types, w.shape = plan.Types, nil
	}
	w.reached, w.gaps = startsOf(plan), append(w.gaps, plan.Gaps...)
	w.lag.SetEnds(plan.End)
	return nil
}

// export reads ranges into files. It stops early, and is not whole, if the
// reading finds a gap, which a job without an end must plan afresh from.
func (w *writer) export(ctx context.Context, ranges []offsetrange.Range) (whole bool, err error) {
	w.progress.Total = w.progress.Done + size(ranges)
	order := newTimeOrder(finderOf(w.source, w.query), &w.layout.clock, w.options.Memory, len(ranges))
	for ; len(ranges) > 0; ranges = remainder(ranges, w.reached) {
		slice := ranges
		if w.options.PartitionBy&ByDate != 0 {
			if slice, err = order.next(ctx, ranges); err != nil {
				return false, err
			}
		}
		gaps, err := w.read(ctx, slice)
		if err != nil {
			return false, err
		}
		if w.job.bounded() {
			for _, r := range slice {
				if reached := w.reached[r.TopicPartition].Offset; reached < r.Until { // its end is lost
					if w.fault = checkLost(r, reached, gaps); w.fault != nil {
						return false, w.fault
					}
					w.reached[r.TopicPartition] = r.End()
				}
			}
		} else if len(gaps) > 0 {
			return false, nil
		}
		if size(slice) < size(ranges) {
			if err := w.passTime(order.at); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// passTime is told that the folders before a period will get only stragglers.
func (w *writer) passTime(period int64) error {
	if w.due(afterSlice) {
		return w.commit()
	}
	if w.files != nil {
		w.fault = w.files.spillBefore(period)
	}
	return w.fault
}

func (w *writer) read(ctx context.Context, ranges []offsetrange.Range) (gaps []offsetrange.Gap, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var rows *batch.Rows
	doneBefore, rejected := w.progress.Done, int64(0)
	noteRows := func() {
		maps.Copy(w.reached, rows.Positions())
		found := rows.Gaps()
		w.gaps, gaps = append(w.gaps, found[len(gaps):]...), found
	}
	noteProgress := func() {
		done, _ := rows.Progress()
		w.progress.Done = doneBefore + done
	}
	// endBatch is called when the files hold just what the positions say.
	endBatch := func(at moment) error {
		if w.due(at) {
			noteRows()
			if err := w.commit(); err != nil {
				return err
			}
		}
		err := w.settle(false)
		noteProgress()
		w.report()
		return err
	}

	options := w.query.Options
	options.Convert.OnSkip = func(bad *converter.BadRecordError) {
		w.reject(bad)
		// Next does not return for a batch of nothing but bad records, and there may be no other kind.
		if rejected++; rejected == rows.Skipped() && rows.Record() == nil && rows.Err() == nil && w.fault == nil {
			w.fault = endBatch(afterFullFile)
		}
		if w.fault != nil {
			stop()
		}
	}
	if rows, err = w.source.ReadPlan(ctx, batch.Plan{Ranges: ranges, Types: w.types}, options); err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		at, err := w.add(rows)
		if err == nil {
			err = endBatch(at)
		}
		if err != nil {
			w.fault = err // The files may hold more or less than the positions say.
			return nil, err
		}
	}
	if noteRows(); w.fault != nil {
		return nil, w.fault
	}
	noteProgress()
	return gaps, rows.Err()
}

func (w *writer) add(rows *batch.Rows) (at moment, err error) {
	if w.shape == nil {
		if w.shape, err = w.layout.shape(rows.Schema(), w.options.Compression); err != nil {
			return at, err
		}
	}
	if err := w.openFiles(); err != nil {
		return at, err
	}
	filled, err := w.files.add(w.shape, rows.Record())
	if filled {
		return afterFullFile, err
	}
	return afterBatch, err
}

func (w *writer) reject(bad *converter.BadRecordError) {
	if w.fault = w.openFiles(); w.fault == nil {
		w.fault = w.files.reject(bad)
	}
	if onSkip := w.query.Convert.OnSkip; onSkip != nil {
		onSkip(bad)
	}
}

func (w *writer) openFiles() (err error) {
	if w.fault != nil || w.files != nil {
		return w.fault
	}
	w.files, err = newFileSet(w.storeCtx, w.ledger.store, w.options, func() string {
		w.staged++
		return stagedName(w.id, w.staged)
	})
	return err
}

// pending reports whether there is anything to commit.
func (w *writer) pending() bool {
	return w.files != nil || len(w.gaps) > 0 || slices.ContainsFunc(advances(w.start, w.reached), advance.matters)
}

// deadline is when Follow's timer commits what is pending.
func (w *writer) deadline() time.Time {
	if w.waitingSince.IsZero() {
		w.waitingSince = time.Now()
	}
	return w.waitingSince.Add(w.options.Interval)
}

func (w *writer) due(at moment) bool {
	return w.files != nil && (w.files.fill().due(at, w.options) || w.options.Follow && time.Now().After(w.deadline()))
}

// commit ends the open files, and starts to commit all that is pending.
func (w *writer) commit() error {
	if w.fault != nil || !w.pending() {
		return w.fault
	}
	if w.files != nil {
		w.fault = w.files.endAll()
	}
	if err := w.settle(true); err != nil {
		return err
	}
	c := change{writer: w.id, ranges: advances(w.start, w.reached), types: w.types, gaps: w.gaps}
	files, result := w.files, make(chan outcome, 1)
	w.start, w.gaps, w.files, w.waitingSince = maps.Clone(w.reached), nil, nil, time.Time{}
	w.committing = result
	go func() { result <- w.run.commit(c, files) }()
	return nil
}

// settle takes the outcome of the commit that is under way.
func (w *writer) settle(wait bool) error {
	if w.committing == nil || !wait && len(w.committing) == 0 {
		return w.fault
	}
	result := <-w.committing
	if w.committing = nil; result.fate == committed {
		w.count(result.change)
	}
	if result.err != nil {
		w.fault = result.err
		if result.fate != void && w.storeCtx.Err() != nil {
			w.progress.Committed.Unpublished = true
			w.log.Warn("the export was stopped before it had published its last commit; the next run will", "error", result.err)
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
	if w.files != nil {
		w.files.discard(w.storeCtx)
	}
}
