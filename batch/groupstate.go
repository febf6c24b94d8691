package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/offsetrange"
)

// State is what a service keeps for each partition, and can rebuild from the
// partition's records. A stream in a group brings it up to the committed offset
// before it hands out any more of that partition; from there on, the service
// applies the micro-batches itself.
//
// The methods run on the stream's goroutine, while no micro-batch is open.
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
	// gaps are reported once the partition is live.
	gaps []offsetrange.Gap
}

func (r *replica) behind() bool {
	return r.applied.Offset < r.committed.Offset || r.applied.TopicID.Conflicts(r.committed.TopicID)
}

type replicas struct {
	state       State
	byPartition map[offsetrange.TopicPartition]*replica
	refreshedAt time.Time
	// slice is how many offsets take about sliceTime.
	slice int64
}

func (r *replicas) drop(tp offsetrange.TopicPartition) {
	delete(r.byPartition, tp)
	r.state.Drop(tp)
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

func (r *replicas) pace(offsets int64, took time.Duration, alone bool) {
	allowed := sliceTime
	if alone {
		allowed = loneSliceTime
	}
	if took > 2*allowed {
		r.slice = max(r.slice/2, leastSlice)
	} else if took < allowed && offsets == r.slice {
		r.slice *= 2
	}
}

// replicaOf opens a partition's state, unless that has been done.
func (s *Stream) replicaOf(ctx context.Context, tp offsetrange.TopicPartition) (*replica, error) {
	replicas := &s.share.replicas
	if r := replicas.byPartition[tp]; r != nil {
		return r, nil
	}
	from, err := replicas.state.Open(ctx, tp)
	if err != nil {
		return nil, fmt.Errorf("opening the state of %v: %w", tp, err)
	}
	if from.Offset == offsetrange.Earliest {
		var logs logs
		logs, err = s.source.pool.Client().Logs(ctx, []offsetrange.TopicPartition{tp})
		from = offsetrange.Position{Offset: logs[tp].Start, TopicID: logs[tp].TopicID}
	} else if from.Offset < 0 {
		err = offsetrange.Invalidf("the state of %v cannot start at offset %d", tp, from.Offset)
	}
	if err != nil {
		replicas.drop(tp)
		return nil, err
	}
	replicas.byPartition[tp], replicas.refreshedAt = &replica{applied: from}, time.Time{}
	return replicas.byPartition[tp], nil
}

// restoreTo says where an owned partition goes live.
func (s *Stream) restoreTo(ctx context.Context, tp offsetrange.TopicPartition, committed offsetrange.Position) error {
	r, err := s.replicaOf(ctx, tp)
	if err != nil {
		return err
	}
	if r.committed = committed; !r.behind() && r.applied.Offset > committed.Offset {
		s.share.replicas.drop(tp)
		return fmt.Errorf("the state of %v starts at offset %d, which is past the group's committed offset, %d", tp, r.applied.Offset, committed.Offset)
	}
	r.owned = true
	s.advanced(tp, r)
	return nil
}

// keepWarm opens and drops the states of warm-ups, and tells them how far to go.
func (s *Stream) keepWarm(ctx context.Context, warmUps []offsetrange.TopicPartition) error {
	replicas := &s.share.replicas
	for tp, r := range replicas.byPartition {
		if !r.owned && !s.share.arriving[tp] && !slices.Contains(warmUps, tp) {
			replicas.drop(tp)
		}
	}
	for _, tp := range warmUps {
		if _, err := s.replicaOf(ctx, tp); err != nil {
			return err
		}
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
		} else {
			s.share.member.Report(tp, 0, 0) // nothing to restore
		}
	}
	return nil
}

func (s *Stream) advanced(tp offsetrange.TopicPartition, r *replica) {
	if !r.owned {
		s.share.member.Report(tp, r.applied.Offset, r.committed.Offset)
	} else if !r.behind() {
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

// restoreSlice restores a little of one partition, if any is behind.
func (s *Stream) restoreSlice(ctx context.Context) error {
	replicas := &s.share.replicas
	tp, found := replicas.neediest()
	if !found {
		return nil
	}
	r := replicas.byPartition[tp]
	if r.applied.TopicID.Conflicts(r.committed.TopicID) {
		gap := offsetrange.Gap{TopicPartition: tp, From: r.applied.Offset, Until: offsetrange.Latest, Cause: offsetrange.TopicReplaced}
		if err := s.source.tolerate([]offsetrange.Gap{gap}, s.query.AllowDataLoss); err != nil {
			return err
		}
		r.applied, r.gaps = offsetrange.Position{TopicID: r.committed.TopicID}, append(r.gaps, gap)
	}
	// Another client's commit has the epoch of its last record, which does not bound a range.
	slice := offsetrange.Between(tp, r.applied, offsetrange.Position{Offset: r.committed.Offset, TopicID: r.committed.TopicID})
	slice.Until = min(slice.Until, slice.From+replicas.slice)
	if started := time.Now(); slice.Size() > 0 {
		if err := s.replay(ctx, slice, r); err != nil {
			return fmt.Errorf("restoring the state of %v: %w", tp, err)
		}
		replicas.pace(slice.Size(), time.Since(started), len(s.share.live) == 0)
	}
	s.advanced(tp, r)
	return nil
}

func (s *Stream) replay(ctx context.Context, slice offsetrange.Range, r *replica) (err error) {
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
	for rows.Next() {
		if err := s.share.replicas.state.Restore(ctx, tp, rows.Record()); err != nil {
			s.share.replicas.drop(tp)
			if r.owned {
				s.share.arriving[tp] = true
			}
			return err
		}
	}
	r.applied, r.gaps = rows.positions[tp], append(r.gaps, rows.gaps...)
	if rows.Err() == nil {
		// A log that is shorter than the commit was a gap, and has no more to give.
		r.applied.Offset = max(r.applied.Offset, slice.Until)
	}
	return rows.Err()
}
