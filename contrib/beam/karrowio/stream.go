package karrowio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

// StreamOptions says how a [Stream] keeps time.
type StreamOptions struct {
	// Lateness is how far the watermark stays behind a partition's newest Kafka timestamp. Default 0.
	Lateness time.Duration
	// IdleAfter is how long a partition with nothing to read holds the watermark back:
	// it then follows the clock, by so much and Lateness behind. Default 1 min.
	IdleAfter time.Duration
	// PollInterval is how often a partition with nothing to read is asked for more. Default 1 s.
	PollInterval time.Duration
	// DiscoveryInterval is how often new partitions and topics are looked for. Default 5 s.
	DiscoveryInterval time.Duration
}

// Stream reads a query without an end. Each partition's position, with its topic ID and
// leader epoch, is in the runner's checkpoints; no consumer group is used. It panics if
// cluster or query cannot be sent to a worker, or an option is negative.
//
// The results are as those of [Read], but unbounded. A batch's event time is its partition's
// watermark before it, which only a late row is older than: give rows their own times before
// windowing them. Learnt types grow in each partition by itself, so schemas may differ.
func Stream(s beam.Scope, cluster Cluster, query Query, options StreamOptions) (batches, gaps beam.PCollection) {
	s = s.Scope("karrowio.Stream")
	j := newJob("Stream", cluster, query)
	if min(options.Lateness, options.IdleAfter, options.PollInterval, options.DiscoveryInterval) < 0 {
		panic(fmt.Errorf("karrowio.Stream: no duration may be negative in %+v", options))
	}
	options.IdleAfter = cmp.Or(options.IdleAfter, time.Minute)
	options.PollInterval = cmp.Or(options.PollInterval, time.Second)
	options.DiscoveryInterval = cmp.Or(options.DiscoveryInterval, follow.DefaultDiscoveryInterval)
	partitions, startGaps := beam.ParDo2(s, &discoverFn{Job: j, Options: options}, beam.Impulse(s))
	batches, readGaps := beam.ParDo2(s, &followFn{Job: j, Options: options}, partitions)
	return batches, beam.Flatten(s, startGaps, readGaps)
}

// idleWatermark is where time stands for what had nothing to read at a look.
func (o StreamOptions) idleWatermark(lookedAt time.Time) time.Time {
	return lookedAt.Add(-o.IdleAfter).Add(-o.Lateness)
}

// setupEndless lets paths name fields that have yet to show.
func (j *job) setupEndless(ctx context.Context) error {
	if err := j.setup(ctx); err != nil {
		return err
	}
	j.query.Convert = stages.Growing(j.query.Convert, session.Of(j.source.Pool()).Logger)
	return nil
}

// planFrom is [batch.Source.PlanFrom] without its survey and its splits.
func (j *job) planFrom(ctx context.Context, query batch.Query, positions offsetrange.Positions) (batch.Plan, error) {
	query.Convert, query.MinPartitions, query.MaxRecordsPerPartition = converter.Options{}, 0, 0
	return j.source.PlanFrom(ctx, query, positions)
}

// startsOf is where each partition stands before a plan is read.
func startsOf(plan batch.Plan) offsetrange.Positions {
	starts := maps.Clone(plan.End)
	for _, r := range plan.Ranges {
		starts[r.TopicPartition] = r.Start()
	}
	return starts
}

// discoverFn emits each partition once. Its watermark keeps time open for those that are yet to come.
type discoverFn struct {
	Job     job
	Options StreamOptions
}

func (fn *discoverFn) Setup(ctx context.Context) error { return fn.Job.setupEndless(ctx) }

func (fn *discoverFn) Teardown() { fn.Job.teardown() }

func (*discoverFn) CreateInitialRestriction([]byte) cursor { return cursor{} }

func (*discoverFn) CreateTracker(c cursor) *cursorTracker { return newCursorTracker(c) }

func (*discoverFn) SplitRestriction(_ []byte, c cursor) []cursor { return []cursor{c} }

func (*discoverFn) RestrictionSize([]byte, cursor) float64 { return 1 }

func (*discoverFn) InitialWatermarkEstimatorState(at beam.EventTime, _ cursor, _ []byte) int64 {
	return at.Milliseconds()
}

func (*discoverFn) CreateWatermarkEstimator(millis int64) *watermark { return newWatermark(millis) }

func (*discoverFn) WatermarkEstimatorState(w *watermark) int64 { return w.millis.Load() }

func (fn *discoverFn) ProcessElement(
	ctx context.Context, w *watermark, t *cursorTracker, _ []byte, emit func(beam.EventTime, cursor), emitGap func(beam.EventTime, offsetrange.Gap),
) (sdf.ProcessContinuation, error) {
	known, err := t.start()
	if err != nil {
		return sdf.StopProcessing(), err
	}
	lookedAt := time.Now()
	found, gaps, err := fn.look(ctx, known)
	if err != nil {
		return sdf.StopProcessing(), err
	}
	next := cursor{Begun: true, Positions: offsetrange.Positions{}}
	maps.Copy(next.Positions, known.Positions)
	for _, c := range found {
		next.Positions[c.Partition] = offsetrange.Position{}
	}
	at := beam.EventTime(w.millis.Load())
	for _, gap := range gaps {
		reportGap(ctx, gap, func(gap offsetrange.Gap) { emitGap(at, gap) })
	}
	for _, c := range found {
		emit(at, c)
	}
	w.advance(fn.Options.idleWatermark(lookedAt))
	t.TryClaim(next)
	return sdf.ResumeProcessingIn(fn.Options.DiscoveryInterval), nil
}

// look gives the partitions that are not known. Only those of the first look start where the query says.
func (fn *discoverFn) look(ctx context.Context, known cursor) (found []cursor, _ []offsetrange.Gap, _ error) {
	query := fn.Job.query
	if known.Begun {
		metadata, err := session.Of(fn.Job.source.Pool()).Client.Metadata(ctx, query.Topics.TopicNames())
		if err != nil {
			return nil, nil, err
		}
		for _, tp := range metadata.Partitions(query.Topics) {
			if _, isKnown := known.Positions[tp]; !isKnown {
				found = append(found, cursor{Partition: tp, Types: query.Convert.Types})
			}
		}
		return found, nil, nil
	}
	if err := query.Validate(); err != nil {
		return nil, nil, err
	}
	plan, err := fn.Job.planFrom(ctx, query, nil)
	warnOfCaveats(ctx, nil, plan.ExpiredStarts, nil)
	for tp, start := range startsOf(plan) {
		found = append(found, cursor{Partition: tp, Positions: offsetrange.Positions{tp: start}, Types: query.Convert.Types})
	}
	return found, plan.Gaps, err
}
