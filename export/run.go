package export

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export/internal/commitlog"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// stopGrace is how long the store may still be used after the context has ended.
	stopGrace = 3 * time.Second
	// minSweepInterval is how long a run that follows leaves another writer's staged file alone.
	minSweepInterval = 15 * time.Minute
)

// Run exports a query's records to a destination, going on from what that holds.
//
// With an end, the query is a window: the first run fixes its offsets, and the
// one that finishes them writes _SUCCESS. Without an end, each run adds what is
// new. With [Options.Follow] it goes on until the context ends, then takes up to
// 3 s to publish what it has read, and returns no error for that.
//
// Records that [converter.Skip] leaves out go to dead-letter files. Buffers are
// always reused, and learnt types come from all records, whatever the query says.
// The summary holds even with an error, after which a later run completes the job.
func Run(ctx context.Context, source *batch.Source, q batch.Query, store Store, options Options) (Summary, error) {
	if q.Until.IsZero() {
		q.Convert = stages.Growing(q.Convert, session.Of(source.Pool()).Logger)
	}
	if err := cmp.Or(options.Validate(q), q.Validate()); err != nil {
		return Summary{}, err
	}
	storeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	r := &run{source: source, session: session.Of(source.Pool()), options: options.withDefaults(), storeCtx: storeCtx}
	r.destination = commitlog.New(store, max(minSweepInterval, 2*r.options.Interval))
	err := r.export(ctx, q)
	switch {
	case !interrupt.Only(ctx, err):
	case options.Follow:
		err = nil
	default:
		err = context.Cause(ctx)
	}
	return r.progress.Committed, err
}

// run is one call of Run.
type run struct {
	source      *batch.Source
	session     *session.Session
	query       batch.Query
	options     Options
	job         lake.Job
	layout      *lake.Layout
	destination lake.Destination
	// storeCtx outlives the caller's context by stopGrace.
	storeCtx context.Context
	progress Progress
	lag      *session.LagMeter
	// chosen is a window's ranges with the latest record of each key, once this run knows them.
	chosen  []offsetrange.Range
	carried []offsetrange.Carry

	writer    *writer // nil between two of them
	recoverAt time.Time
}

func (r *run) export(ctx context.Context, q batch.Query) error {
	if err := r.prepare(ctx, q); err != nil {
		return err
	}
	begun, err := r.destination.Refresh(ctx)
	if err == nil && !begun {
		err = r.begin(ctx)
	}
	if err == nil {
		err = admits(r.destination.State(), r.job, r.query.Convert)
	}
	switch {
	case err != nil:
		return err
	case r.job.Bounded():
		return r.exportWindow(ctx)
	}
	return r.exportNew(ctx)
}

// prepare describes the job, and then suits the query to writing files.
func (r *run) prepare(ctx context.Context, q batch.Query) error {
	r.query = q
	r.query.MinPartitions, r.query.MaxRecordsPerPartition, r.query.SurveyOffsets, r.query.ReuseBuffers = 0, 0, 0, true
	// A file ends after a whole batch.
	r.query.BatchBytes = int(min(cmp.Or(int64(q.BatchBytes), 1<<20), r.options.FileSize/4, 16<<20))
	r.query.BatchRows = int(min(cmp.Or(int64(q.BatchRows), 8192), r.options.FileSize/64))
	r.layout = lake.NewLayout(r.options.PartitionBy.keys(), r.options.Zone, parquetfile.Compression(r.options.Compression), &r.query.Convert)
	if err := r.checkColumns(q.Convert.Types); err != nil {
		return err
	}
	client := r.session.Client
	metadata, err := client.Metadata(ctx, q.Topics.TopicNames())
	r.job = describeJob(metadata.ClusterID, client.Isolation(), q, r.options)
	return err
}

// checkColumns keeps a job that could never write a file from claiming the destination.
func (r *run) checkColumns(types converter.Types) error {
	schema, err := batch.Plan{Types: types}.Schema(r.query.Options)
	if err == nil {
		_, err = r.layout.Shape(schema)
	}
	return err
}

// checkShaping does so for a mistake in a path or a condition that only learnt types
// reveal, as the mended job would be another. The first records can clear a job, but
// it takes all to refuse one.
func (r *run) checkShaping(ctx context.Context, ranges []offsetrange.Range) (err error) {
	if len(stages.Describe(r.query.Convert)) == 0 {
		return nil
	}
	const sampleOffsets = 10_000
	sample := slices.Clone(ranges)
	for i := range sample {
		sample[i].Until = min(sample[i].Until, sample[i].From+sampleOffsets)
	}
	for _, surveyed := range [][]offsetrange.Range{sample, ranges} {
		var types converter.Types
		types, err = pipeline.Survey(ctx, r.source.Pool(), surveyed, r.query.Options)
		if err == nil {
			err = r.checkColumns(types)
		}
		if !errors.Is(err, invalid.Err) {
			break
		}
	}
	return err
}

// begin stores where the job starts and, if it has an end, its whole plan.
func (r *run) begin(ctx context.Context) (err error) {
	var plan batch.Plan
	first := lake.State{Job: r.job, Types: r.query.Convert.Types}
	if r.job.Bounded() {
		plan, err = planWindow(ctx, r.source, r.query, r.options.TempDir)
		first.Plan, first.Types = withoutSubsets(plan.Ranges), plan.Types
		if err == nil {
			err = r.checkColumns(plan.Types)
		}
	} else {
		plan, err = r.source.PlanFrom(ctx, undecoded(r.query), nil)
		if err == nil {
			err = r.checkShaping(ctx, plan.Ranges)
		}
	}
	if err != nil {
		return err
	}
	if len(plan.End) == 0 && r.job.Bounded() { // more likely a slip than an empty window
		return invalid.Errorf("no topic matches the %v, which must match a whole name", r.query.Topics)
	}
	first.Positions, first.Types = startsOf(plan), lake.WithDeclared(first.Types, r.query.Convert)
	won, err := r.destination.Begin(ctx, first, plan.Gaps)
	if won {
		r.chosen, r.carried = plan.Ranges, plan.Carried
		sum := &r.progress.Committed
		sum.OpenTransactions, sum.ExpiredStarts, sum.StrayStamps = plan.OpenTransactions, plan.ExpiredStarts, plan.StrayStamps
		r.count(lake.Change{Gaps: plan.Gaps})
	}
	return err
}

// untilWritten calls write, which starts a writer, and commits what that has read. It
// does so again whenever the writer is overtaken.
func (r *run) untilWritten(ctx context.Context, write func(context.Context) error) error {
	for ctx.Err() == nil {
		err := write(ctx)
		// A stream that is told to stop keeps what it has read. A batch job's rerun makes fuller files.
		stopped := ctx.Err() != nil && (r.options.Follow || r.options.Group != nil)
		commitErr := r.endWriter(err == nil || stopped)
		if commitErr != nil && (err == nil || interrupt.Only(ctx, err)) {
			err = commitErr
		}
		if !r.overtaken(err) {
			return err
		}
	}
	return ctx.Err()
}

func (r *run) overtaken(err error) bool {
	overtaken := errors.Is(err, lake.ErrOvertaken)
	if overtaken {
		r.session.Logger.Info("export goes on from the destination's log", "reason", err)
	}
	return overtaken
}

// startWriter goes on from the destination's positions in some partitions.
func (r *run) startWriter(ctx context.Context, selection offsetrange.Selection) (err error) {
	if _, err := r.destination.Refresh(ctx); err != nil {
		return err
	}
	if r.recoverAt, err = r.destination.Recover(ctx); err != nil {
		return err
	}
	if r.options.Group != nil {
		if err := r.dropDeleted(ctx); err != nil {
			return err
		}
	}
	r.writer, err = r.newWriter(selection)
	return err
}

// endWriter commits what the writer has read, or gives that up.
func (r *run) endWriter(commit bool) (err error) {
	if r.writer == nil {
		return nil
	}
	if commit {
		err = r.writer.flush()
	}
	r.writer.close()
	r.writer = nil
	return err
}

func (r *run) count(c lake.Change) {
	sum := &r.progress.Committed
	for _, file := range c.Files {
		sum.Files, sum.Rows, sum.Bytes = sum.Files+1, sum.Rows+file.Rows, sum.Bytes+file.Bytes
	}
	for _, file := range c.DeadLetters {
		sum.Rejected += file.Rows
	}
	sum.Gaps = append(sum.Gaps, c.Gaps...)
	r.report()
}

func (r *run) report() {
	if r.options.OnProgress != nil {
		r.options.OnProgress(r.progress)
	}
}
