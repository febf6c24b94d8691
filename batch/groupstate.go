package batch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// State is what a service keeps for each partition, and can rebuild from the
// partition's records. A stream in a group brings it up to the committed offset
// before it hands out any more of that partition; from there on, the service
// applies the micro-batches itself.
//
// The methods run on the stream's goroutine, while no micro-batch is open.
// Each call must take less than the group's MaxPollInterval.
type State interface {
	// Open makes a partition's state, and says which record it needs first. The zero
	// position is the whole history, of which any missing part is data loss. The offset
	// [offsetrange.Earliest] is what the log still holds. A snapshot gives the position
	// at which it was taken, which must have been committed.
	Open(ctx context.Context, partition offsetrange.TopicPartition) (offsetrange.Position, error)
	// Restore applies records that have been processed before, so it must have no
	// output. The record is borrowed until it returns. After an error the state is dropped.
	Restore(ctx context.Context, partition offsetrange.TopicPartition, record arrow.Record) error
	// Drop discards a partition's state: it is no longer this member's, or it may
	// hold records that were not committed.
	Drop(partition offsetrange.TopicPartition)
}

const (
	// sliceTime is about how long restoring may keep the live partitions waiting.
	sliceTime = 20 * time.Millisecond
	// loneSliceTime applies while there are none, and only the group can be kept waiting.
	loneSliceTime = 250 * time.Millisecond
	firstSlice    = 1 << 14 // offsets
	// leastSlice keeps a distant broker's round trips from shrinking slices to nothing.
	leastSlice = 1 << 10
	// mostSlice keeps empty offsets from growing slices without limit.
	mostSlice = 1 << 20
	// longestTurn caps the time that restoring gets between two micro-batches.
	longestTurn = time.Second
	// warmUpRefresh is how often warm-ups ask for the committed offsets.
	warmUpRefresh = 100 * time.Millisecond
)

// replica is a partition whose state is being restored.
type replica struct {
	applied, committed offsetrange.Position
	// owned says that committed is final. Otherwise it is a warm-up.
	owned bool
	// opened says that the [State] has it. That waits for a turn, as it may be slow.
	opened bool
	// forgets says that the state takes what the log still holds, and fed that it has taken some.
	forgets, fed bool
	// gaps are reported once the partition is live.
	gaps []offsetrange.Gap
}

func (r *replica) behind() bool {
	return !r.opened || r.applied.Offset < r.committed.Offset || planning.Conflict(r.applied.TopicID, r.committed.TopicID)
}

type replicas struct {
	state       State
	byPartition map[offsetrange.TopicPartition]*replica
	refreshedAt time.Time
	// slice is how many offsets take about sliceTime.
	slice int64
}

func (r *replicas) drop(tp offsetrange.TopicPartition) {
	replica, restoring := r.byPartition[tp]
	if delete(r.byPartition, tp); !restoring || replica.opened {
		r.state.Drop(tp)
	}
}

// of makes a partition's replica, unless that has been done.
func (r *replicas) of(tp offsetrange.TopicPartition) *replica {
	if r.byPartition[tp] == nil {
		r.byPartition[tp], r.refreshedAt = &replica{}, time.Time{}
	}
	return r.byPartition[tp]
}

// neediest prefers an owned partition, which nobody serves meanwhile.
func (r *replicas) neediest() (picked offsetrange.TopicPartition, found bool) {
	for _, tp := range slices.SortedFunc(maps.Keys(r.byPartition), offsetrange.TopicPartition.Compare) {
		if replica := r.byPartition[tp]; replica.owned {
			return tp, true
		} else if replica.behind() && !found {
			picked, found = tp, true
		}
	}
	return picked, found
}

// nextTurn is when there is something to restore, or to ask.
func (r *replicas) nextTurn() (at time.Time, wanted bool) {
	if _, found := r.neediest(); found {
		return time.Now(), true
	}
	return r.refreshedAt.Add(warmUpRefresh), len(r.byPartition) > 0
}

func (r *replicas) pace(offsets int64, took, allowed time.Duration) {
	if took > 2*allowed {
		r.slice = max(r.slice/2, leastSlice)
	} else if took < allowed && offsets == r.slice {
		r.slice = min(r.slice*2, mostSlice)
	}
}

// restoreTo says where an owned partition goes live.
func (s *Stream) restoreTo(tp offsetrange.TopicPartition, committed offsetrange.Position) {
	r := s.share.replicas.of(tp)
	r.committed, r.owned = committed, true
	s.advanced(tp, r)
}

// keepWarm starts and ends warm-ups, and tells them how far to go.
func (s *Stream) keepWarm(ctx context.Context, warmUps []offsetrange.TopicPartition) error {
	replicas := &s.share.replicas
	for tp, r := range replicas.byPartition {
		if !r.owned && !s.share.arriving[tp] && !slices.Contains(warmUps, tp) {
			replicas.drop(tp)
		}
	}
	for _, tp := range warmUps {
		replicas.of(tp)
	}
	if len(warmUps) == 0 || time.Since(replicas.refreshedAt) < warmUpRefresh {
		return nil
	}
	committed, err := s.share.member.Committed(ctx, warmUps)
	if err != nil {
		return err
	}
	replicas.refreshedAt = time.Now()
	for _, tp := range warmUps {
		r := replicas.byPartition[tp]
		if position, found := committed[tp]; found {
			r.committed = position
			s.advanced(tp, r)
		} else if r.opened {
			s.share.member.Report(tp, 0, 0) // nothing to restore
		}
	}
	return nil
}

func (s *Stream) advanced(tp offsetrange.TopicPartition, r *replica) {
	switch {
	case !r.owned && !r.opened:
		s.share.member.Report(tp, -1, r.committed.Offset)
	case !r.owned:
		s.share.member.Report(tp, r.applied.Offset, r.committed.Offset)
	case !r.behind() && r.applied.Offset == r.committed.Offset:
		delete(s.share.replicas.byPartition, tp)
		s.goLive(tp, r.committed)
		s.backlog.gaps = append(s.backlog.gaps, r.gaps...)
	}
}

// restoreTurn gives restoring as long as the last micro-batch took, so that a
// busy stream does not starve it.
func (s *Stream) restoreTurn(ctx context.Context) error {
	end := time.Now().Add(min(time.Since(s.trigger.batchAt), longestTurn))
	for {
		if err := s.keepUp(ctx); err != nil {
			return err
		}
		if _, found := s.share.replicas.neediest(); !found || time.Now().After(end) {
			return nil
		}
		if err := s.restoreSlice(ctx); err != nil {
			return err
		}
	}
}

// restoreSlice takes one short step for one partition, if any is behind. The
// caller polls the group between steps.
func (s *Stream) restoreSlice(ctx context.Context) error {
	tp, found := s.share.replicas.neediest()
	if !found {
		return nil
	}
	r := s.share.replicas.byPartition[tp]
	defer s.advanced(tp, r)
	if !r.opened {
		return s.openState(ctx, tp, r)
	}
	if !r.behind() {
		err := fmt.Errorf("the state of %v starts at offset %d, which is past the group's committed offset, %d", tp, r.applied.Offset, r.committed.Offset)
		s.startOver(tp, r)
		return err
	}
	if planning.Conflict(r.applied.TopicID, r.committed.TopicID) {
		gap := offsetrange.Gap{TopicPartition: tp, From: r.applied.Offset, Until: offsetrange.Latest, Cause: offsetrange.TopicReplaced}
		if err := s.source.tolerate([]offsetrange.Gap{gap}, s.query.AllowDataLoss); err != nil {
			return err
		}
		r.applied, r.gaps = offsetrange.Position{TopicID: r.committed.TopicID}, append(r.gaps, gap)
	}
	if err := s.replaySlice(ctx, tp, r); err != nil {
		return fmt.Errorf("restoring the state of %v: %w", tp, err)
	}
	return nil
}

func (s *Stream) openState(ctx context.Context, tp offsetrange.TopicPartition, r *replica) error {
	from, err := s.share.replicas.state.Open(ctx, tp)
	switch {
	case err != nil:
		return fmt.Errorf("opening the state of %v: %w", tp, err)
	case from.Offset == offsetrange.Earliest:
		r.opened, r.forgets = true, true
	case from.Offset < 0:
		s.share.replicas.state.Drop(tp)
		return invalid.Errorf("the state of %v cannot start at offset %d", tp, from.Offset)
	default:
		r.opened, r.applied = true, from
	}
	return nil
}

// startOver drops a replica's state, which its next turn opens again.
func (s *Stream) startOver(tp offsetrange.TopicPartition, r *replica) {
	s.share.replicas.state.Drop(tp)
	*r = replica{committed: r.committed, owned: r.owned}
}

func (s *Stream) replaySlice(ctx context.Context, tp offsetrange.TopicPartition, r *replica) error {
	if r.forgets && !r.fed {
		logs, err := s.source.pool.Client().Logs(ctx, []offsetrange.TopicPartition{tp})
		if err != nil {
			return err
		}
		// What is missing beyond the commit was never processed. That is data loss,
		// which the partition's owner finds once it is live.
		if start := min(logs[tp].Start, r.committed.Offset); start > r.applied.Offset {
			r.applied = offsetrange.Position{Offset: start, TopicID: r.committed.TopicID}
		}
	}
	// Another client's commit has the epoch of its last record, which does not bound a range.
	slice := offsetrange.Between(tp, r.applied, offsetrange.Position{Offset: r.committed.Offset, TopicID: r.committed.TopicID})
	if slice.Until = min(slice.Until, slice.From+s.share.replicas.slice); slice.Size() <= 0 {
		return nil
	}
	started, allowed := time.Now(), sliceTime
	if len(s.share.live) == 0 {
		allowed = loneSliceTime
	}
	err := s.replay(ctx, slice, r, 2*allowed)
	if r.forgets && overtaken(err, r.gaps) {
		s.startOver(tp, r) // going on would leave a hole in the state
		return nil
	}
	if err == nil {
		s.share.replicas.pace(slice.Size(), time.Since(started), allowed)
	}
	return err
}

// overtaken reports whether retention took records from under a read.
func overtaken(err error, tolerated []offsetrange.Gap) bool {
	deleted := func(gap offsetrange.Gap) bool { return gap.Cause == offsetrange.RecordsDeleted }
	loss, lost := errors.AsType[*offsetrange.DataLossError](err)
	return lost && deleted(loss.Gap) || slices.ContainsFunc(tolerated, deleted)
}

// replay stops short of the slice's end once records have been coming for longer than limit.
func (s *Stream) replay(ctx context.Context, slice offsetrange.Range, r *replica, limit time.Duration) (err error) {
	tp, options := slice.TopicPartition, Plan{Types: s.state.Types}.typed(s.query.Options)
	options.Convert.OnSkip = nil // the record's owner has been told
	plan := Plan{Ranges: []offsetrange.Range{slice}}
	if plan.Types, err = s.source.survey(ctx, plan.Ranges, options, 0); err != nil {
		return err
	}
	s.state.Types = plan.Types
	rows, err := s.source.readUnwatched(ctx, plan, options)
	if err != nil {
		return err
	}
	defer rows.Close()
	var deadline time.Time
	for rows.Next() {
		if deadline.IsZero() {
			deadline = time.Now().Add(limit)
		}
		if err := s.share.replicas.state.Restore(ctx, tp, rows.Record()); err != nil {
			s.startOver(tp, r)
			return err
		}
		r.fed = true
		if rows.err == nil && time.Now().After(deadline) { // a fault that came with this batch must be told
			break
		}
	}
	r.applied, r.gaps = rows.positions[tp], append(r.gaps, rows.gaps...)
	if rows.complete {
		// A log that is shorter than the commit was a gap, and has no more to give.
		r.applied.Offset = max(r.applied.Offset, slice.Until)
	}
	return rows.Err()
}
