package karrowio

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/lake/spread"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/offsetrange"
)

// Destination says where an export goes. It travels as a [Query] does.
type Destination interface {
	// Destination is called on each worker. All must reach the same store, so a
	// directory has to be one that they share. Memory and the callbacks are for each piece.
	Destination(ctx context.Context) (export.Store, export.Options, error)
}

// Export does what [export.Run] does for a query with an end, on many workers. They
// stage files, and one commit publishes them all, so each record is there once,
// however often bundles are retried. A later job, or export.Run, completes what a failed
// one has begun. It panics if a value cannot be sent to a worker.
//
// The result is a PCollection<export.Summary> with one element, which follows _SUCCESS.
func Export(s beam.Scope, cluster Cluster, query Query, destination Destination) beam.PCollection {
	s = s.Scope("karrowio.Export")
	e := exporter{Job: newJob("Export", cluster, query), Destination: mustPack("Export", destination)}
	plan, toSurvey := beam.ParDo2(s, &draftFn{Exporter: e}, beam.Impulse(s))
	window, pieces := beam.ParDo2(s, &beginFn{Exporter: e}, plan, surveyed(s, e.Job, toSurvey))
	staged := beam.ParDo(s, &stageFn{Exporter: e}, beam.Reshuffle(s, pieces))
	return beam.ParDo(s, &commitFn{Exporter: e}, window, beam.SideInput{Input: staged})
}

// An exporter is what the DoFns of one export have in common.
type exporter struct {
	Job         job
	Destination parcel

	store   export.Store
	options export.Options
}

func (e *exporter) setup(ctx context.Context) error {
	destination, err := unpack[Destination](e.Destination)
	if err != nil {
		return err
	}
	e.store, e.options, err = destination.Destination(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	return e.Job.setup(ctx)
}

func (e *exporter) take(ctx context.Context, step spread.Step) (export.Summary, error) {
	return export.Run(handoff.With(ctx, step), e.Job.source, e.Job.query, e.store, e.options)
}

type draftFn struct{ Exporter exporter }

func (fn *draftFn) Setup(ctx context.Context) error { return fn.Exporter.setup(ctx) }

func (fn *draftFn) Teardown() { fn.Exporter.Job.teardown() }

func (fn *draftFn) ProcessElement(ctx context.Context, _ []byte, emit func(spread.Draft), survey func(offsetrange.Range)) error {
	var step spread.Draft
	if _, err := fn.Exporter.take(ctx, &step); err != nil {
		return err
	}
	if step.Plan != nil {
		fn.Exporter.Job.shareSurvey(step.Plan.Ranges, 0, survey)
	}
	emit(step)
	return nil
}

type beginFn struct{ Exporter exporter }

func (fn *beginFn) Setup(ctx context.Context) error { return fn.Exporter.setup(ctx) }

func (fn *beginFn) Teardown() { fn.Exporter.Job.teardown() }

func (fn *beginFn) ProcessElement(
	ctx context.Context, d spread.Draft, findings []pipeline.Findings, emit func(spread.Window), emitPiece func(spread.Piece),
) (err error) {
	j := &fn.Exporter.Job
	if d.Plan != nil {
		d.Plan = new(*d.Plan) // An element must not be changed.
		d.Plan.Types, err = pipeline.Conclude(ctx, j.source.Pool(), findings, j.query.Options)
		if err != nil {
			return err
		}
	}
	step := spread.Begin{Draft: d, MinPieces: j.query.MinPartitions, PieceOffsets: j.pieceOffsets()}
	summary, err := fn.Exporter.take(ctx, &step)
	if err != nil {
		return err
	}
	warnOfCaveats(ctx, summary.OpenTransactions, summary.ExpiredStarts, summary.StrayStamps)
	emit(step.Window)
	for _, piece := range step.Pieces {
		emitPiece(piece)
	}
	return nil
}

type stageFn struct{ Exporter exporter }

func (fn *stageFn) Setup(ctx context.Context) error { return fn.Exporter.setup(ctx) }

func (fn *stageFn) Teardown() { fn.Exporter.Job.teardown() }

func (fn *stageFn) ProcessElement(ctx context.Context, piece spread.Piece) (spread.Staged, error) {
	step := spread.Stage{Piece: piece}
	summary, err := fn.Exporter.take(ctx, &step)
	rowCounter.Inc(ctx, summary.Rows)
	skippedCounter.Inc(ctx, summary.Rejected)
	filteredCounter.Inc(ctx, summary.Filtered)
	return step.Staged, err
}

type commitFn struct{ Exporter exporter }

func (fn *commitFn) Setup(ctx context.Context) error { return fn.Exporter.setup(ctx) }

func (fn *commitFn) Teardown() { fn.Exporter.Job.teardown() }

func (fn *commitFn) ProcessElement(ctx context.Context, window spread.Window, staged []spread.Staged) (export.Summary, error) {
	summary, err := fn.Exporter.take(ctx, &spread.Commit{Window: window, Staged: staged})
	for _, gap := range summary.Gaps {
		reportGap(ctx, gap, func(offsetrange.Gap) {})
	}
	return summary, err
}
