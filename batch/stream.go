package batch

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karrow-go/karrow/internal/consumers"
	"github.com/karrow-go/karrow/internal/sleep"
	"github.com/karrow-go/karrow/offsetrange"
)

// Mistakes in the use of a [Stream].
var (
	ErrNotCommitted = errors.New("the last micro-batch was neither committed nor abandoned")
	ErrIncomplete   = errors.New("the micro-batch was not read to its end")
	ErrStreamClosed = errors.New("the stream is closed")
)

// Stream hands out micro-batches one at a time. It belongs to one goroutine,
// except for CaughtUp and Lag.
type Stream struct {
	source  *Source
	query   Query
	trigger trigger
	backlog backlog
	// state is what the checkpoint holds, or would.
	state   checkpoint
	share   *share // nil outside a group
	current *MicroBatch
	expired []ExpiredStart
	resumed bool
	closed  bool

	caughtUp chan struct{}
	mu       sync.Mutex
	lag      map[offsetrange.TopicPartition]int64
}

// Stream opens a stream where its checkpoint or its group says. The first time, it
// resolves the query's start and stores that. The context governs only this call.
func (s *Source) Stream(ctx context.Context, q Query, options StreamOptions) (*Stream, error) {
	options, err := options.withDefaults(q)
	if err != nil {
		return nil, err
	}
	stream := &Stream{
		source: s, query: q, trigger: trigger{StreamOptions: options},
		backlog: backlog{stopAtGoal: options.AvailableNow}, caughtUp: make(chan struct{}),
	}
	if options.Group != nil {
		if err := stream.join(ctx); err != nil {
			return nil, err
		}
		s.pool.Laggers().Add(stream)
		return stream, nil
	}
	clusterID, err := stream.restore(ctx)
	if err != nil {
		return nil, err
	}
	// What follows a batch that is to be replayed is looked up now as well: the
	// goal is the end as it stands at the start.
	stream.backlog.starts = stream.state.Positions
	if stream.state.Pending != nil {
		stream.backlog.starts = stream.state.Pending.End
	}
	// A batch that can be replayed is, even if the stream cannot go on after it.
	err = stream.lookUp(ctx, true)
	if err == nil {
		err = stream.adoptCluster(ctx, clusterID)
	}
	if _, lost := errors.AsType[*offsetrange.DataLossError](err); err != nil && (!lost || stream.state.Pending == nil) {
		return nil, err
	}
	s.pool.Laggers().Add(stream)
	return stream, nil
}

// restore finds the positions to start from, and gives the cluster's ID.
func (s *Stream) restore(ctx context.Context) (clusterID string, err error) {
	s.state, s.resumed, err = loadCheckpoint(ctx, s.trigger.Checkpoint)
	if err != nil {
		return "", err
	}
	clusterID, err = s.confirmCluster(ctx)
	switch {
	case err != nil:
		return "", err
	case s.state.PlannedBySpark:
		return clusterID, s.adoptSparkPlan()
	case s.resumed:
		return clusterID, nil
	case len(s.trigger.Resume) > 0:
		s.resumed = true
		return clusterID, s.save(ctx, checkpoint{Positions: maps.Clone(s.trigger.Resume)})
	}
	positions, expired, err := s.source.startPositions(ctx, s.query)
	if err != nil {
		return "", err
	}
	s.expired = expired
	return clusterID, s.save(ctx, checkpoint{Positions: positions, ClusterID: clusterID})
}

func (s *Stream) save(ctx context.Context, state checkpoint) error {
	if err := saveCheckpoint(ctx, s.trigger.Checkpoint, state); err != nil {
		return err
	}
	s.state = state
	return nil
}

// Next waits for the next micro-batch. The last one must have been committed, or
// abandoned, in which case it comes again. With AvailableNow it returns [io.EOF]
// at the end. The context also governs the reading of the micro-batch.
//
// An error leaves the stream as it was, so Next can be called again.
func (s *Stream) Next(ctx context.Context) (*MicroBatch, error) {
	switch {
	case s.closed:
		return nil, ErrStreamClosed
	case s.current != nil:
		return nil, ErrNotCommitted
	}
	replayed := s.state.Pending != nil
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	plan := *s.state.Pending
	rows, err := s.source.readSurveyed(ctx, plan, s.query.Options)
	if err != nil {
		s.unplan()
		return nil, err
	}
	s.trigger.fired(time.Now())
	s.current = &MicroBatch{ID: s.state.NextID, Ranges: plan.Ranges, Replayed: replayed, Lag: s.backlog.lag(plan.End), Rows: rows, stream: s}
	return s.current, nil
}

// prepare makes sure that the checkpoint durably holds the next micro-batch's ranges.
func (s *Stream) prepare(ctx context.Context) (err error) {
	if s.state.Pending == nil {
		err = s.planNext(ctx)
	} else {
		// A commit that failed may have taken effect, and what a crashed process
		// wrote may not be durable yet.
		err = s.savePending(ctx, *s.state.Pending)
	}
	if err != io.EOF && errors.Is(err, io.EOF) { //nolint:errorlint // only the bare EOF is the end
		return notTheEnd{err}
	}
	return err
}

// notTheEnd keeps a connection's EOF from passing for the end of the stream.
type notTheEnd struct{ error }

func (e notTheEnd) Is(target error) bool { return target != io.EOF && errors.Is(e.error, target) }
func (e notTheEnd) As(target any) bool   { return errors.As(e.error, target) }

// All yields micro-batches until the stream ends or fails. Each must be
// committed or abandoned before the loop goes on.
func (s *Stream) All(ctx context.Context) iter.Seq2[*MicroBatch, error] {
	return func(yield func(*MicroBatch, error) bool) {
		for {
			batch, err := s.Next(ctx)
			if errors.Is(err, io.EOF) || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// planNext waits for the trigger, and records the micro-batch's ranges.
func (s *Stream) planNext(ctx context.Context) (err error) {
	if s.share != nil {
		if err := s.share.pacer.takeFailure(); err != nil {
			return err
		}
		err = s.restoreTurn(ctx)
	}
	for err == nil {
		if err = ctx.Err(); err == nil && s.share != nil {
			err = s.keepUp(ctx)
		}
		if err != nil {
			return err
		}
		switch action, until := s.trigger.decide(time.Now(), s.backlog.size(), len(s.backlog.gaps) > 0); action {
		case handOut:
			return s.record(ctx)
		case lookUp:
			err = s.lookUp(ctx, false)
		case awaitData:
			err = s.wait(ctx, until, func(ctx context.Context, maxWait time.Duration) error { return s.awaitData(ctx, maxWait, until) })
		case pause:
			err = s.wait(ctx, until, idle)
		case finish:
			if s.atRest() {
				return io.EOF
			}
			err = s.wait(ctx, until.Add(s.trigger.DiscoveryInterval), idle)
		}
	}
	return err
}

func (s *Stream) wait(ctx context.Context, until time.Time, wait func(context.Context, time.Duration) error) error {
	if s.share != nil {
		return s.waitInGroup(ctx, until, wait)
	}
	return wait(ctx, time.Until(until))
}

func idle(ctx context.Context, duration time.Duration) error {
	sleep.For(ctx, duration)
	return nil
}

func (s *Stream) atRest() bool { return s.share == nil || s.share.atRest() }

func (s *Stream) take(ctx context.Context) (Plan, error) {
	if s.share != nil {
		return s.takePaced(ctx)
	}
	return s.backlog.take(s.trigger.MaxOffsets), nil
}

func (s *Stream) record(ctx context.Context) error {
	plan, err := s.take(ctx)
	if err != nil {
		return err
	}
	plan.Ranges = offsetrange.Split(plan.Ranges, s.query.MinPartitions, s.query.MaxRecordsPerPartition)
	err = s.savePending(ctx, plan)
	if err != nil {
		s.backlog.gaps = plan.Gaps
	}
	return err
}

// savePending stores a micro-batch's plan with its types, so that a replay has the same schema.
// A replay is surveyed too. That changes nothing, unless there is a new decoder, or
// records that were bad can now be read; the stream would be stuck without their fields.
func (s *Stream) savePending(ctx context.Context, plan Plan) (err error) {
	if plan.Types, err = s.source.survey(ctx, plan.Ranges, plan.typed(s.typedOptions()), 0); err != nil {
		return err
	}
	// Ranges whose types cannot be used are not fixed: more records may help.
	if _, err := plan.Schema(s.query.Options); err != nil {
		return err
	}
	state := s.state
	state.Pending = &plan
	return s.save(ctx, state)
}

func (s *Stream) lookUp(ctx context.Context, opening bool) (err error) {
	var ranges []offsetrange.Range
	var gaps []offsetrange.Gap
	if s.share == nil {
		ranges, gaps, err = s.source.discover(ctx, s.query, s.backlog.starts, opening)
	} else {
		ranges, gaps, err = s.discoverOwned(ctx)
	}
	if err != nil {
		return err
	}
	s.backlog.learn(ranges, gaps)
	s.trigger.looked(time.Now())
	s.publish()
	return nil
}

func (s *Stream) awaitData(ctx context.Context, maxWait time.Duration, until time.Time) error {
	ends, err := s.source.pool.Await(ctx, s.backlog.starts, maxWait)
	if _, lost := errors.AsType[*offsetrange.DataLossError](err); lost || errors.Is(err, consumers.ErrLogChanged) {
		// If the look-up finds nothing amiss, the complaint may well come again.
		sleep.For(ctx, time.Until(s.trigger.lookedAt.Add(belowMinimumPause)))
		s.trigger.lookedAt = time.Time{}
		return nil
	}
	maps.Copy(s.backlog.ends, ends)
	s.trigger.fresh = len(ends) > 0 && time.Now().Before(until)
	s.publish()
	return err
}

// commit makes positions the start of the next micro-batch.
func (s *Stream) commit(ctx context.Context, positions offsetrange.Positions, sawGaps bool) error {
	if s.share != nil {
		if err := s.commitToGroup(ctx, positions); err != nil {
			return err
		}
		positions = maps.Clone(positions) // partitions will come and go
	}
	next := checkpoint{NextID: s.state.NextID + 1, Positions: positions, Types: s.state.Pending.Types, ClusterID: s.state.ClusterID}
	if err := s.save(ctx, next); err != nil {
		return err
	}
	// Loss, or the gaps beyond a replayed micro-batch, are looked up afresh from here.
	if sawGaps || s.current.Replayed {
		s.backlog.doubt(sawGaps)
		s.trigger.lookedAt = time.Time{}
	}
	s.current = nil
	s.backlog.starts = positions
	s.publish()
	return nil
}

func (s *Stream) publish() {
	committed := s.backlog.starts
	if s.state.Pending != nil {
		committed = s.state.Positions
	}
	s.mu.Lock()
	s.lag = s.backlog.lag(committed)
	s.mu.Unlock()
	if s.state.Pending == nil && s.backlog.caughtUp() && s.atRest() {
		select {
		case <-s.caughtUp:
		default:
			close(s.caughtUp)
		}
	}
}

// Positions is where the first uncommitted micro-batch starts, and so on a first
// run the query's start, resolved. A caller that keeps positions itself stores
// them before it reads, or a restart would have its own idea of "latest". In a
// group they cover the partitions being served. The caller owns the result.
func (s *Stream) Positions() offsetrange.Positions { return maps.Clone(s.state.Positions) }

// Resumed reports whether the stream found positions when it was opened: in its
// checkpoint, in Resume, or among its group's offsets.
func (s *Stream) Resumed() bool { return s.resumed }

// ExpiredStarts lists the partitions that had no stored position, and where retention
// has passed the time of the query's start.
func (s *Stream) ExpiredStarts() []ExpiredStart { return slices.Clone(s.expired) }

// CaughtUp is closed once everything that existed when the stream was opened has
// been committed: at once, if there was nothing. In a group that covers this
// member's partitions, once it has them. Any goroutine may wait on it.
func (s *Stream) CaughtUp() <-chan struct{} { return s.caughtUp }

// Lag is how many offsets each partition's committed position is behind its end,
// as last seen. Any goroutine may call it, and owns the result.
func (s *Stream) Lag() map[offsetrange.TopicPartition]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.lag)
}

// Close abandons an open micro-batch, and leaves the group if there is one. It
// commits nothing, and can be repeated.
func (s *Stream) Close() {
	if s.current != nil {
		s.current.Abandon()
	}
	if s.share != nil {
		s.share.member.Close()
		for tp := range s.share.replicas.byPartition {
			s.share.replicas.drop(tp)
		}
	}
	s.source.pool.Laggers().Remove(s)
	s.closed = true
}
