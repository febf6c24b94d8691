package export

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/consumers"
	"github.com/karrow-go/karrow/internal/interrupt"
	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/running"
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
	if err := cmp.Or(options.Validate(q), q.Validate()); err != nil {
		return Summary{}, err
	}
	storeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	r := &run{source: source, options: options.withDefaults(), ledger: newLedger(store), storeCtx: storeCtx, log: clientOf(source).Logger()}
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
	source  *batch.Source
	query   batch.Query
	options Options
	job     job
	layout  *layout
	ledger  *ledger
	log     *slog.Logger
	// storeCtx outlives the caller's context by stopGrace.
	storeCtx context.Context
	progress Progress
	lag      *running.LagMeter // the current writer's

	// suspects is the staged files that the last sweep left alone.
	suspects  []string
	nextSweep time.Time
	// onPositions is told where the log stands, for a group's offsets.
	onPositions func(offsetrange.Positions)
}

func (r *run) export(ctx context.Context, q batch.Query) error {
	if err := r.prepare(ctx, q); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	if r.options.Group != nil {
		return r.share(ctx)
	}
	if err := r.serve(ctx, r.query.Topics); err != nil || !r.job.bounded() {
		return err
	}
	already, err := r.ledger.finish(r.storeCtx)
	r.progress.Committed.AlreadyComplete = already && r.progress.Total == 0
	return err
}

// prepare describes the job, and then suits the query to writing files.
func (r *run) prepare(ctx context.Context, q batch.Query) error {
	r.query = q
	r.query.MinPartitions, r.query.MaxRecordsPerPartition, r.query.SurveyOffsets, r.query.ReuseBuffers = 0, 0, 0, true
	// A file ends after a whole batch.
	r.query.BatchBytes = int(min(cmp.Or(int64(q.BatchBytes), 1<<20), r.options.FileSize/4, 16<<20))
	r.query.BatchRows = int(min(cmp.Or(int64(q.BatchRows), 8192), r.options.FileSize/64))
	r.layout = newLayout(r.options, &r.query.Convert)
	if err := r.checkColumns(q.Convert.Types); err != nil {
		return err
	}
	client := clientOf(r.source)
	metadata, err := client.Metadata(ctx, q.Topics.TopicNames())
	r.job = describeJob(metadata.ClusterID, client.Isolation(), q, r.options)
	return err
}

// checkColumns keeps a job that could never write a file from claiming the destination.
func (r *run) checkColumns(types converter.Types) error {
	schema, err := batch.Plan{Types: types}.Schema(r.query.Options)
	if err == nil {
		_, err = r.layout.shape(schema, r.options.Compression)
	}
	return err
}

// open finds the log's head, which must be of this job, or begins the log.
func (r *run) open(ctx context.Context) error {
	err := r.ledger.findHead(ctx)
	if err == nil && r.ledger.head.Number == noCommit {
		err = r.ledger.checkUnused()
	}
	if err == nil && r.ledger.head.Number == noCommit {
		err = r.begin(ctx)
	}
	if err != nil {
		return err
	}
	return r.ledger.head.admits(r.job, r.query.Convert)
}

// begin stores where the job starts and, if it has an end, its whole plan.
func (r *run) begin(ctx context.Context) (err error) {
	var plan batch.Plan
	first := state{Job: r.job, Types: r.query.Convert.Types}
	if r.job.bounded() {
		if plan, err = planWindow(ctx, r.source, r.query); err == nil {
			first.Plan, first.Types, err = plan.Ranges, plan.Types, r.checkColumns(plan.Types)
		}
	} else {
		plan, err = r.source.PlanFrom(ctx, undecoded(r.query), nil)
	}
	if err != nil {
		return err
	}
	if len(plan.End) == 0 && r.job.bounded() { // more likely a slip than an empty window
		return invalid.Errorf("no topic matches the %v, which must match a whole name", r.query.Topics)
	}
	first.Positions, first.Types = startsOf(plan), withDeclared(first.Types, r.query.Convert)
	won, err := r.ledger.begin(ctx, first, plan.Gaps)
	if won {
		sum := &r.progress.Committed
		sum.OpenTransactions, sum.ExpiredStarts, sum.StrayStamps = plan.OpenTransactions, plan.ExpiredStarts, plan.StrayStamps
		r.count(change{gaps: plan.Gaps})
	}
	return err
}

// errSweepDue ends a writer that has nothing pending.
var errSweepDue = errors.New("it is time to look for leftover files")

// serve exports the selected partitions, with a new writer whenever one is overtaken.
func (r *run) serve(ctx context.Context, selection offsetrange.Selection) error {
	for ctx.Err() == nil {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		if r.options.Group != nil {
			if err := r.dropDeleted(ctx); err != nil {
				return err
			}
		}
		positions := offsetrange.Positions{}
		maps.Copy(positions, r.ledger.head.Positions)
		maps.DeleteFunc(positions, func(tp offsetrange.TopicPartition, _ offsetrange.Position) bool { return !selection.Contains(tp) })
		err := r.write(ctx, selection, positions)
		if !errors.Is(err, errOvertaken) && !errors.Is(err, errSweepDue) {
			return err
		}
		r.log.Info("export goes on from the destination's log", "reason", err)
	}
	return ctx.Err()
}

// catchUp finishes what other writers have committed, and deletes what they have
// not: at first all of it, and later what has lain since the last look.
func (r *run) catchUp(ctx context.Context) error {
	if err := r.ledger.findHead(ctx); err != nil {
		return err
	}
	if err := r.ledger.publish(ctx); err != nil {
		return err
	}
	if r.onPositions != nil {
		r.onPositions(r.ledger.head.Positions)
	}
	if time.Now().Before(r.nextSweep) {
		return nil
	}
	staged, err := r.ledger.listStaged(ctx)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(slices.Clone(staged), func(name string) bool {
		_, suspect := slices.BinarySearch(r.suspects, name)
		return !suspect && !r.nextSweep.IsZero()
	})
	r.suspects, r.nextSweep = staged, time.Now().Add(max(minSweepInterval, 2*r.options.Interval))
	return r.ledger.sweep(ctx, stale)
}

func (r *run) write(ctx context.Context, selection offsetrange.Selection, positions offsetrange.Positions) (err error) {
	r.lag = running.NewLagMeter((*consumers.Pool)(r.source.Pool()).Laggers(), positions)
	defer r.lag.Close()
	w, err := r.newWriter(positions)
	if err != nil {
		return err
	}
	defer w.close()
	if r.job.bounded() {
		r.lag.SetEnds(endsOf(r.ledger.head.Plan))
		_, err = w.export(ctx, remainder(r.ledger.head.Plan, positions))
	} else {
		err = w.exportNew(ctx, selection)
	}
	// A stream that is told to stop keeps what it has read. A batch job's rerun makes fuller files.
	stopped := ctx.Err() != nil && (r.options.Follow || r.options.Group != nil)
	if err != nil && !stopped {
		return err
	}
	flushErr := w.flush()
	if err == nil || flushErr != nil && interrupt.Only(ctx, err) {
		return flushErr
	}
	return err
}

func endsOf(ranges []offsetrange.Range) offsetrange.Positions {
	ends := offsetrange.Positions{}
	for _, r := range ranges {
		ends[r.TopicPartition] = r.End()
	}
	return ends
}

// commit stages the last of the files and commits them. It runs beside the reading.
func (r *run) commit(c change, files *fileSet) (result outcome) {
	if files != nil {
		c.files, c.deadLetters, result.err = files.files, files.deadLetters, files.wait()
	}
	if result.change = c; result.err == nil {
		result.fate, result.err = r.ledger.commit(r.storeCtx, c)
	}
	switch {
	case result.fate == void && files != nil:
		files.discard(r.storeCtx)
	case result.fate == committed:
		r.log.Debug("export committed", "number", r.ledger.head.Number, "files", len(c.files))
		r.lag.SetCommitted(r.ledger.head.Positions)
		if r.onPositions != nil {
			r.onPositions(r.ledger.head.Positions)
		}
	}
	return result
}

func (r *run) count(c change) {
	sum := &r.progress.Committed
	for _, file := range c.files {
		sum.Files, sum.Rows, sum.Bytes = sum.Files+1, sum.Rows+file.Rows, sum.Bytes+file.Bytes
	}
	for _, file := range c.deadLetters {
		sum.Rejected += file.Rows
	}
	sum.Gaps = append(sum.Gaps, c.gaps...)
	r.report()
}

func (r *run) report() {
	if r.options.OnProgress != nil {
		r.options.OnProgress(r.progress)
	}
}
