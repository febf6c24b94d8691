package export

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/drift"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// writer reads on from the destination's positions under one ID, until it is done or is
// overtaken. While it fills the files of one commit, the last is made in the
// background, and has the destination to itself.
type writer struct {
	*run
	id     string
	staged int
	// onCommit, if set, is told the writer's positions from the background.
	onCommit func(offsetrange.Positions)

	// The next commit goes from start to reached.
	start, reached offsetrange.Positions
	types          converter.Types
	gaps           []offsetrange.Gap
	passedOver     []string      // types of record
	retried        []lake.File   // of dead letters
	files          *lake.FileSet // nil until there is a row
	shape          lake.Shape    // nil until there is a row of these types
	// filtered counts the rows left out of the next commit, and filteredInCommit of the one under way.
	filtered, filteredInCommit int64
	// waitingSince is when the oldest of what is uncommitted was read.
	waitingSince time.Time
	// metLoss says that the last export found a gap. Without an end, it stopped there.
	metLoss bool
	// fault is the first failure to write. Nothing is committed after it.
	fault error

	committing chan outcome // nil unless a commit is under way
}

// newWriter checks a declared schema again, as another run may have changed the stored one.
func (r *run) newWriter(selection offsetrange.Selection) (*writer, error) {
	stored := r.destination.State()
	types := withDeclared(stored.Types, r.query.Convert)
	if err := r.followDrift(types, stored.Types); err != nil {
		return nil, err
	}
	positions := offsetrange.Positions{}
	for tp, position := range stored.Positions {
		if selection.Contains(tp) {
			positions[tp] = position
		}
	}
	return &writer{run: r, id: r.destination.NewWriter(), start: positions, reached: maps.Clone(positions), types: types}, nil
}

// exportWork takes on what the follower has found: new fields, gaps, and partitions
// that have come or gone. Then it exports the ranges.
func (w *writer) exportWork(ctx context.Context, work follow.Work) (err error) {
	shelf := &pipeline.Shelf{TempDir: w.options.TempDir}
	defer shelf.Release()
	var types converter.Types
	if w.newTimeOrder(work.Ranges).slices(work.Ranges) { // which reads them in another order than a survey
		types, err = pipeline.Survey(ctx, w.source.Pool(), work.Ranges, w.readOptions())
	} else {
		types, err = pipeline.SurveyKeeping(ctx, w.source.Pool(), work.Ranges, w.readOptions(), shelf)
	}
	if err != nil {
		return err
	}
	if err := w.adopt(types); err != nil {
		return err
	}
	w.reached = startsOf(batch.Plan{Ranges: work.Ranges, End: work.End})
	w.gaps = append(w.gaps, work.Gaps...)
	return w.export(ctx, work.Ranges, shelf)
}

// adopt takes the types that a survey has found.
func (w *writer) adopt(types converter.Types) error {
	if types.Equal(w.types) {
		return nil
	}
	if err := w.flush(); err != nil { // a file has one schema
		return err
	}
	if err := w.checkColumns(types); errors.Is(err, lake.ErrCannotWiden) { // Such values are then bad records.
		w.notice(err.Error())
		types = drift.Promoted(types, w.types)
	}
	if err := w.followDrift(types, w.types); err != nil { // a Learner at fault, whose commits would all be refused
		return err
	}
	w.types, w.shape = types, nil
	return nil
}

func (w *writer) readOptions() reader.Options {
	options := w.query.Options
	options.Convert.Types = w.types
	if options.Convert.OnSkip == nil {
		options.Convert.OnSkip = func(*converter.BadRecordError) {} // or they would come without their bytes
	}
	return options
}

// export reads ranges into files, with folders by time a few folders at once.
func (w *writer) export(ctx context.Context, ranges []offsetrange.Range, shelf *pipeline.Shelf) error {
	w.progress.Total = w.progress.Done + size(ranges)
	w.metLoss = false
	order := w.newTimeOrder(ranges)
	for ; len(ranges) > 0; ranges = remainder(ranges, w.reached) {
		slice, err := order.next(ctx, ranges)
		if err != nil {
			return err
		}
		gaps, err := w.read(ctx, slice, shelf)
		w.metLoss = len(gaps) > 0
		if err == nil && w.job.Bounded() {
			err = w.passLostEnds(slice, gaps)
		}
		if mustPlanAfresh := w.metLoss && !w.job.Bounded(); err != nil || mustPlanAfresh {
			return err
		}
		if size(slice) < size(ranges) {
			if err := w.passTime(order.clock.HourAfter(order.at - 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

// passLostEnds takes a window to the end of ranges that have been read.
func (w *writer) passLostEnds(ranges []offsetrange.Range, gaps []offsetrange.Gap) error {
	for _, r := range ranges {
		reached := w.reached[r.TopicPartition].Offset
		if reached >= r.Until {
			continue
		}
		w.fault = checkLost(r, reached, gaps)
		if w.fault != nil {
			return w.fault
		}
		w.reached[r.TopicPartition] = r.End()
	}
	return nil
}

// passTime is told that the folders that end by an hour will get only stragglers.
func (w *writer) passTime(hour int64) error {
	if w.due(lake.AfterSlice) {
		return w.commit()
	}
	if w.files != nil {
		w.fault = w.files.SpillUntil(hour)
	}
	return w.fault
}

func (w *writer) read(ctx context.Context, ranges []offsetrange.Range, shelf *pipeline.Shelf) ([]offsetrange.Gap, error) {
	reading, err := pipeline.StartWatched(ctx, w.source.Pool(), ranges, w.readOptions(), shelf)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	for reading.Next() {
		if err := w.take(reading.Step); err != nil {
			w.fault = err // The files may hold more or less than the positions say.
			return nil, err
		}
	}
	return reading.Gaps, reading.Err
}

// take puts a step into the files, and commits if that is due.
func (w *writer) take(step stages.Step) error {
	w.reached[step.Partition] = step.Until
	w.gaps = append(w.gaps, step.Gaps...)
	w.progress.Done += step.Offsets
	w.filtered += step.Filtered
	w.notePassedOver(step.PassedOver)
	if step.Record == nil && len(step.Skipped) == 0 {
		return nil
	}
	at, err := w.add(step)
	if err != nil {
		return err
	}
	if w.due(at) {
		if err := w.commit(); err != nil {
			return err
		}
	}
	err = w.settle(false)
	w.report()
	return err
}

func (w *writer) add(step stages.Step) (at lake.Moment, err error) {
	if err := w.openFiles(); err != nil {
		return at, err
	}
	for _, bad := range step.Skipped {
		if err := w.files.Reject(lake.DeadLetterOf(bad, step.Until.TopicID)); err != nil {
			return at, err
		}
	}
	if step.Record == nil {
		return lake.AfterFullFile, nil // There may be nothing but dead letters.
	}
	if w.shape == nil {
		if err := w.settle(true); err != nil {
			return at, err
		}
		w.shape, err = w.shapeOf(step.Record.Schema())
		if err != nil {
			return at, err
		}
	}
	filled, err := w.shape.Add(w.files, step.Record)
	if filled {
		return lake.AfterFullFile, err
	}
	return lake.AfterBatch, err
}

func (w *writer) openFiles() (err error) {
	if w.fault != nil || w.files != nil {
		return w.fault
	}
	limits := lake.Limits{FileSize: w.options.FileSize, Memory: w.turns.working(w.options.Memory), TempDir: w.options.TempDir}
	w.files, err = lake.NewFileSet(w.storeCtx, w.destination, limits, func(holdsDeadLetters bool) string {
		w.staged++
		return w.destination.StagedName(w.id, w.staged, holdsDeadLetters)
	})
	return err
}
