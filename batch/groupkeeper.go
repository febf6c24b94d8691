package batch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

// newPartitionPatience is how long a coordinator may take to hear of a partition that exists.
const newPartitionPatience = 10 * time.Second

type partitionSet = map[offsetrange.TopicPartition]bool

// groupKeeper keeps a stream's positions in its group's offsets. An owned partition
// is first arriving, then with a [State] being restored, and then followed.
type groupKeeper struct {
	*Stream
	pacer    pacer
	restorer restorer
	// firsts is where partitions start that the group has not committed, unless
	// they are newer than the group. It is nil until the first claim.
	firsts   offsetrange.Positions
	arriving partitionSet
	// followed outlasts the stream's position in a partition that is deleted.
	followed partitionSet
	// departed is where partitions stood when they were taken away, until it is
	// known that this was not because their topic is gone.
	departed offsetrange.Positions
	takenAt  time.Time
}

func newGroupKeeper(s *Stream) *groupKeeper {
	s.state.Positions = offsetrange.Positions{}
	return &groupKeeper{Stream: s, restorer: newRestorer(s), arriving: partitionSet{}, followed: partitionSet{}, departed: offsetrange.Positions{}}
}

func (k *groupKeeper) Claim(ctx context.Context, assignment follow.Assignment) (claim follow.Claim, err error) {
	if k.firsts == nil {
		k.pacer = newPacer(k.follower.Member().MaxPollInterval(), k.options.MinOffsets)
		if err := k.findFirsts(ctx); err != nil {
			return claim, err
		}
	}
	for _, tp := range assignment.Arrived {
		k.arriving[tp] = true
	}
	if err := k.adopt(ctx); err != nil {
		return claim, err
	}
	if err := k.restorer.keepWarm(ctx, assignment.WarmUps, k.arriving); err != nil {
		return claim, err
	}
	gone, err := follow.Orphans(ctx, k.source.session, k.departed, k.query.AllowDataLoss, offsetrange.PartitionDeleted, offsetrange.TopicReplaced)
	if err != nil {
		return claim, err
	}
	clear(k.departed)
	claim = k.restorer.claim()
	claim.Gaps = append(claim.Gaps, gone...)
	claim.NotYet = slices.AppendSeq(claim.NotYet, maps.Keys(k.arriving))
	for tp, start := range claim.Starts {
		k.state.Positions[tp], k.followed[tp] = start, true
	}
	return claim, nil
}

// findFirsts covers the partitions of other members too, as any may come to us.
func (k *groupKeeper) findFirsts(ctx context.Context) error {
	partitions, err := k.source.session.Client.Select(ctx, k.query.Topics)
	if err != nil {
		return err
	}
	committed, err := k.follower.Member().Committed(ctx, partitions)
	k.resumed, k.firsts = len(committed) > 0, offsetrange.Positions{}
	if err != nil || len(committed) == len(partitions) {
		return err
	}
	k.firsts, k.expired, err = k.source.startPositions(ctx, k.query)
	for tp := range committed {
		delete(k.firsts, tp)
	}
	k.expired = slices.DeleteFunc(k.expired, func(e ExpiredStart) bool {
		_, moot := committed[e.TopicPartition]
		return moot
	})
	return err
}

// adopt finds out where the arriving partitions start.
func (k *groupKeeper) adopt(ctx context.Context) error {
	if len(k.arriving) == 0 {
		return nil
	}
	starts, err := k.follower.Member().Committed(ctx, slices.Collect(maps.Keys(k.arriving)))
	if err != nil {
		return err
	}
	// A start is committed at once, or the next owner would have its own idea of "latest".
	firsts := offsetrange.Positions{}
	for tp := range k.arriving {
		if start, found := starts[tp]; !found {
			firsts[tp] = k.firsts[tp]
		} else if start == (offsetrange.Position{}) { // a new partition, which other clients would not know for one
			firsts[tp] = start
		}
	}
	if err := k.commitExisting(ctx, firsts); isLost(err) {
		return nil // the next poll tells
	} else if err != nil {
		return err
	}
	maps.Copy(starts, firsts)
	for tp, start := range starts {
		k.restorer.restoreTo(tp, start)
		delete(k.arriving, tp)
		delete(k.firsts, tp)
	}
	return nil
}

func isLost(err error) bool {
	_, lost := errors.AsType[*group.LostError](err)
	return lost
}

func (k *groupKeeper) Release(partitions []offsetrange.TopicPartition, stood offsetrange.Positions) error {
	maps.Copy(k.departed, stood)
	for _, tp := range partitions {
		k.restorer.drop(tp, k.followed[tp])
		delete(k.followed, tp)
		delete(k.arriving, tp)
		delete(k.state.Positions, tp)
	}
	return nil
}

// take waits for the next micro-batch, fits it into the poll interval, and starts to time it.
func (k *groupKeeper) take(ctx context.Context) (follow.Work, error) {
	if err := k.pacer.takeFailure(); err != nil {
		return follow.Work{}, err
	}
	// Restoring gets as long as the last micro-batch took, so that a busy stream does not starve it.
	err := k.restorer.turn(ctx, time.Since(k.takenAt))
	if err == nil {
		err = k.awaitTyped(ctx)
	}
	if err != nil {
		return follow.Work{}, err
	}
	work := k.follower.Take(k.pacer.limit)
	k.takenAt = time.Now()
	k.pacer.opened(k.takenAt, Plan{Ranges: work.Ranges})
	return work, nil
}

// awaitTyped learns the first types from the whole backlog, so that the smallness
// of the first micro-batch does not decide them.
func (k *groupKeeper) awaitTyped(ctx context.Context) error {
	for {
		err := k.await(ctx)
		untyped := k.state.Types.IsZero() && stages.Learns(k.query.Convert)
		if err != nil || !untyped || !k.follower.WouldCut(k.pacer.limit) {
			return err
		}
		backlog := k.follower.Backlog()
		err = k.follower.Attend(ctx, func(ctx context.Context) (err error) {
			k.state.Types, err = pipeline.Survey(ctx, k.source.pool, backlog, k.query.Options)
			return err
		})
		if !errors.Is(err, follow.ErrReassigned) {
			return err
		}
	}
}

// abandon has the state of a micro-batch's partitions restored.
func (k *groupKeeper) abandon(plan Plan) {
	k.pacer.abandoned(time.Now())
	if k.options.State == nil {
		return
	}
	for _, r := range plan.Ranges {
		_ = k.Release([]offsetrange.TopicPartition{r.TopicPartition}, nil) // It never fails.
		k.arriving[r.TopicPartition] = true
	}
}

// commit stores the positions that the open micro-batch has moved.
func (k *groupKeeper) commit(ctx context.Context, positions offsetrange.Positions) error {
	moved := maps.Clone(positions)
	maps.DeleteFunc(moved, func(tp offsetrange.TopicPartition, p offsetrange.Position) bool { return k.state.Positions[tp] == p })
	for _, gap := range k.current.Gaps() {
		if gap.Cause == offsetrange.PartitionDeleted {
			delete(moved, gap.TopicPartition) // the coordinator would refuse it
		}
	}
	doneAt := time.Now() // A slow coordinator is not the consumer's fault.
	err := k.commitExisting(ctx, moved)
	if err == nil {
		k.pacer.committed(doneAt)
	} else if isLost(err) {
		k.pacer.evicted(doneAt)
		k.current.Abandon()
	}
	return err
}

// commitExisting commits the positions of the partitions that still exist. A
// coordinator refuses alike those that are gone, which the next look-up reports as
// data loss, and those that are too new for it, which are tried again.
func (k *groupKeeper) commitExisting(ctx context.Context, positions offsetrange.Positions) error {
	positions = maps.Clone(positions)
	for deadline := time.Now().Add(newPartitionPatience); ; {
		late := time.Now().After(deadline)
		err := k.follower.Member().Commit(ctx, positions) // which pauses between its own tries
		if late || !errors.Is(err, cluster.UnknownTopicOrPartition) {
			return err
		}
		logs, err := k.source.session.Client.Logs(ctx, positions.Partitions())
		if err != nil {
			return err
		}
		for tp := range positions {
			if _, exists := logs[tp]; !exists {
				delete(positions, tp)
				k.follower.LookAgain()
			}
		}
	}
}
