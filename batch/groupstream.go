package batch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// newPartitionPatience is how long a coordinator may take to hear of a partition that exists.
const newPartitionPatience = 10 * time.Second

type partitionSet = map[offsetrange.TopicPartition]bool

// share is a stream's part in a group. An owned partition is first arriving, then
// with a [State] a replica, and then live.
type share struct {
	member *group.Member
	pacer  pacer
	// firsts is where partitions start that the group has not committed, unless
	// they are newer than the group.
	firsts offsetrange.Positions
	// goals is the ends of all partitions when the stream was opened.
	goals map[offsetrange.TopicPartition]int64

	settled        bool
	arriving, live partitionSet
	// departed is where partitions stood when they were taken away, until it is
	// known that this was not because their topic is gone.
	departed offsetrange.Positions
	replicas replicas
}

// join opens a stream as a member of its group.
func (s *Stream) join(ctx context.Context) (err error) {
	s.share = &share{
		goals: map[offsetrange.TopicPartition]int64{}, arriving: partitionSet{}, live: partitionSet{}, departed: offsetrange.Positions{},
		replicas: replicas{state: s.trigger.State, byPartition: map[offsetrange.TopicPartition]*replica{}, slice: firstSlice},
	}
	s.state.Positions, s.backlog.starts, s.backlog.ends = offsetrange.Positions{}, offsetrange.Positions{}, offsetrange.Positions{}
	s.backlog.goal = map[offsetrange.TopicPartition]int64{}

	config := *s.trigger.Group
	config.DiscoveryInterval = cmp.Or(config.DiscoveryInterval, s.trigger.DiscoveryInterval)
	config.OnAssigned = followedBy(config.OnAssigned, s.share.expect)
	config.OnRevoked = followedBy(config.OnRevoked, s.release)
	config.OnLost = followedBy(config.OnLost, s.release)
	if s.share.member, err = group.Join(ctx, s.source.Pool(), s.query.Topics, config); err != nil {
		return err
	}
	s.share.pacer = newPacer(s.share.member.MaxPollInterval(), s.trigger.MinOffsets)
	if err = s.noteBounds(ctx); err == nil {
		err = s.keepUp(ctx)
	}
	if err == nil {
		err = s.lookUp(ctx, true)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func followedBy(
	callback func(context.Context, []offsetrange.TopicPartition), ours func([]offsetrange.TopicPartition),
) func(context.Context, []offsetrange.TopicPartition) {
	return func(ctx context.Context, partitions []offsetrange.TopicPartition) {
		if callback != nil {
			callback(ctx, slices.Clone(partitions))
		}
		ours(partitions)
	}
}

// noteBounds covers the partitions of other members too, as any may come to us.
func (s *Stream) noteBounds(ctx context.Context) error {
	partitions, logs, err := s.source.pool.Client().SelectLogs(ctx, s.query.Topics)
	if err != nil {
		return err
	}
	for tp, log := range logs {
		s.share.goals[tp] = log.End
	}
	committed, err := s.share.member.Committed(ctx, partitions)
	s.resumed = len(committed) > 0
	if err == nil && len(committed) < len(partitions) {
		s.share.firsts, s.expired, err = s.source.startPositions(ctx, s.query)
		for tp := range committed {
			delete(s.share.firsts, tp)
		}
		s.expired = slices.DeleteFunc(s.expired, func(e ExpiredStart) bool {
			_, moot := committed[e.TopicPartition]
			return moot
		})
	}
	return err
}

func (h *share) expect(partitions []offsetrange.TopicPartition) {
	for _, tp := range partitions {
		h.arriving[tp] = true
	}
}

// atRest reports whether the stream has all the partitions that it is known to be due.
func (h *share) atRest() bool {
	return h.settled && len(h.arriving) == 0 && len(h.replicas.byPartition) == 0
}

// keepUp lets partitions change hands. No micro-batch is open or planned.
func (s *Stream) keepUp(ctx context.Context) error {
	wasAtRest := s.share.atRest()
	assignment, err := s.share.member.Poll(ctx)
	if err != nil {
		return err
	}
	s.share.settled = assignment.Settled
	if err := s.adopt(ctx); err != nil {
		return err
	}
	if err := s.keepWarm(ctx, assignment.WarmUps); err != nil {
		return err
	}
	if !wasAtRest || len(s.share.departed) > 0 {
		s.publish()
	}
	return nil
}

// adopt finds out where the arriving partitions start.
func (s *Stream) adopt(ctx context.Context) error {
	h := s.share
	if len(h.arriving) == 0 {
		return nil
	}
	starts, err := h.member.Committed(ctx, slices.Collect(maps.Keys(h.arriving)))
	if err != nil {
		return err
	}
	// A start is committed at once, or the next owner would have its own idea of "latest".
	firsts := offsetrange.Positions{}
	for tp := range h.arriving {
		if start, found := starts[tp]; !found {
			firsts[tp] = h.firsts[tp]
		} else if start == (offsetrange.Position{}) { // a new partition, which other clients would not know for one
			firsts[tp] = start
		}
	}
	if err := s.commitExisting(ctx, firsts); isLost(err) {
		return nil // the next poll tells
	} else if err != nil {
		return err
	}
	maps.Copy(starts, firsts)
	for _, tp := range starts.Partitions() {
		if h.replicas.state == nil {
			s.goLive(tp, starts[tp])
		} else {
			s.restoreTo(tp, starts[tp])
		}
		delete(h.arriving, tp)
		delete(h.firsts, tp)
	}
	return nil
}

func isLost(err error) bool {
	_, lost := errors.AsType[*group.LostError](err)
	return lost
}

func (s *Stream) goLive(tp offsetrange.TopicPartition, start offsetrange.Position) {
	s.share.live[tp] = true
	s.state.Positions[tp], s.backlog.starts[tp], s.backlog.ends[tp] = start, start, start
	s.backlog.goal[tp] = max(s.share.goals[tp], start.Offset)
	s.trigger.lookedAt = time.Time{}
}

// release forgets partitions, and their state.
func (s *Stream) release(partitions []offsetrange.TopicPartition) {
	h := s.share
	for _, tp := range partitions {
		if start, exists := s.backlog.starts[tp]; exists {
			h.departed[tp], s.trigger.lookedAt = start, time.Time{}
		}
		if h.replicas.state != nil && (h.live[tp] || h.replicas.byPartition[tp] != nil) {
			h.replicas.drop(tp)
		}
		// Its next owner finds the other gaps again.
		s.backlog.gaps = slices.DeleteFunc(s.backlog.gaps, func(gap offsetrange.Gap) bool {
			return gap.TopicPartition == tp && gap.Cause != offsetrange.PartitionDeleted
		})
		delete(h.arriving, tp)
		delete(h.live, tp)
		delete(s.state.Positions, tp)
		delete(s.backlog.starts, tp)
		delete(s.backlog.ends, tp)
		delete(s.backlog.goal, tp)
	}
}

// unplan takes a group's uncommitted micro-batch back, since its partitions may be
// another member's by the time it would come again.
func (s *Stream) unplan() {
	if s.share == nil {
		return
	}
	s.share.pacer.abandoned(time.Now())
	plan := s.state.Pending
	s.state.Pending, s.backlog.gaps = nil, slices.Concat(plan.Gaps, s.backlog.gaps)
	if s.share.replicas.state != nil {
		var touched []offsetrange.TopicPartition
		for _, r := range plan.Ranges {
			touched = append(touched, r.TopicPartition)
		}
		s.release(touched)
		s.share.expect(touched)
	}
}

// commitToGroup stores the positions that the open micro-batch has moved.
func (s *Stream) commitToGroup(ctx context.Context, positions offsetrange.Positions) error {
	moved := maps.Clone(positions)
	maps.DeleteFunc(moved, func(tp offsetrange.TopicPartition, p offsetrange.Position) bool { return s.state.Positions[tp] == p })
	for _, gap := range s.current.gaps {
		if gap.Cause == offsetrange.PartitionDeleted {
			delete(moved, gap.TopicPartition) // the coordinator would refuse it
		}
	}
	doneAt := time.Now() // A slow coordinator is not the consumer's fault.
	err := s.commitExisting(ctx, moved)
	if err == nil {
		s.share.pacer.committed(doneAt)
	} else if isLost(err) {
		s.share.pacer.evicted(doneAt)
		s.current.Abandon()
	}
	return err
}

// commitExisting commits the positions of the partitions that still exist. A
// coordinator refuses alike those that are gone, which the next look-up reports as
// data loss, and those that are too new for it, which are tried again.
func (s *Stream) commitExisting(ctx context.Context, positions offsetrange.Positions) error {
	positions = maps.Clone(positions)
	for deadline := time.Now().Add(newPartitionPatience); ; {
		late := time.Now().After(deadline)
		err := s.share.member.Commit(ctx, positions) // which pauses between its own tries
		if late || !errors.Is(err, cluster.UnknownTopicOrPartition) {
			return err
		}
		logs, err := s.source.pool.Client().Logs(ctx, positions.Partitions())
		if err != nil {
			return err
		}
		for tp := range positions {
			if _, exists := logs[tp]; !exists {
				delete(positions, tp)
				s.trigger.lookedAt = time.Time{}
			}
		}
	}
}

// discoverOwned is [Source.discover] for the live partitions.
func (s *Stream) discoverOwned(ctx context.Context) ([]offsetrange.Range, []offsetrange.Gap, error) {
	h := s.share
	_, gone, err := s.source.locate(ctx, h.departed.Partitions(), h.departed)
	if err != nil {
		return nil, nil, err
	}
	gone = slices.DeleteFunc(gone, func(gap offsetrange.Gap) bool {
		return gap.Cause != offsetrange.PartitionDeleted && gap.Cause != offsetrange.TopicReplaced
	})
	ranges, gaps, err := s.source.locate(ctx, slices.SortedFunc(maps.Keys(h.live), offsetrange.TopicPartition.Compare), s.backlog.starts)
	if gaps = append(gone, gaps...); err == nil {
		err = s.source.tolerate(gaps, s.query.AllowDataLoss)
	}
	if err == nil {
		clear(h.departed)
	}
	return ranges, gaps, err
}

// waitInGroup runs a wait that must end when the group or the state needs the
// stream, and then gives the state its turn.
func (s *Stream) waitInGroup(ctx context.Context, until time.Time, wait func(context.Context, time.Duration) error) error {
	if turn, wanted := s.share.replicas.nextTurn(); wanted && turn.Before(until) {
		until = turn
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	due := s.share.member.Due()
	go func() {
		select {
		case <-due:
			cancel()
		case <-waiting.Done():
		}
	}()
	backlog := s.backlog.size()
	switch err := wait(waiting, time.Until(until)); {
	case waiting.Err() != nil:
		return ctx.Err()
	case err != nil || s.backlog.size() > backlog:
		return err
	}
	return s.restoreSlice(ctx)
}
