package export

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// The bounds on how often Follow asks for new records.
	minPause, maxPause = 10 * time.Millisecond, time.Second
	maxRoutedPause     = 15 * time.Second
	// offsetsPatience bounds a commit of the group's offsets, which nothing depends on.
	offsetsPatience = 5 * time.Second
)

// following drives a follower, and keeps its positions in the destination. A group only
// saves work: it is the destination that keeps a member who wakes late from doubling rows.
type following struct {
	*run
	follower *follow.Follower
	topics   offsetrange.Selection // unless the follower is in a group
}

// exportNew exports what lies beyond the destination's positions: once, or with Follow
// until the context ends.
func (r *run) exportNew(ctx context.Context) (err error) {
	options := follow.Options{
		Topics: r.query.Topics, AllowDataLoss: r.query.AllowDataLoss, DisableConsumerReuse: r.query.DisableConsumerReuse,
		Trigger: follow.Trigger{AvailableNow: !r.options.Follow, DiscoveryInterval: follow.DefaultDiscoveryInterval},
	}
	if r.options.Follow {
		options.Interval = min(max(r.options.Interval/4, minPause), maxPause)
		options.DiscoveryInterval, options.Wakes = maxPause, options.Interval < maxPause
	}
	if r.turns != nil && r.options.Follow { // Many runs ask, and none may hold a consumer while it waits.
		options.Interval, options.Wakes = min(max(r.options.Interval/4, minPause), maxRoutedPause), false
		options.DiscoveryInterval = max(options.Interval, maxPause)
	}
	f := &following{run: r, topics: r.query.Topics}
	if r.member != nil {
		f.topics = offsetrange.Partitions(r.share...)
		options.Topics = f.topics
	} else if r.options.Group != nil {
		options.Group = new(*r.options.Group)
		options.Group.WarmUps = group.WarmUps{}
		if theirs := options.Group.OnRevoked; theirs != nil {
			options.Group.OnRevoked = func(ctx context.Context, partitions []offsetrange.TopicPartition) {
				if f.writer != nil {
					_ = f.writer.flush() // They may rely on the files. Release tells of a fault.
				}
				theirs(ctx, partitions)
			}
		}
		options.Topics, err = subscription(ctx, r.session.Client, r.query.Topics)
		if err != nil {
			return err
		}
	}
	f.follower = follow.New(r.source.Pool(), options, f)
	defer f.follower.Close()
	r.lag = &f.follower.Meter
	if err := f.follower.Open(ctx); err != nil {
		return err
	}
	return r.untilWritten(ctx, f.write)
}

func (f *following) write(ctx context.Context) error {
	for {
		finished, err := f.follower.Await(ctx, f.tend)
		if err != nil {
			return err
		}
		if finished {
			f.writer.reached = maps.Clone(f.follower.Starts()) // which has any new partitions
			return nil
		}
		work := f.follower.Take(0)
		f.follower.Fired()
		err = f.follower.Attend(ctx, func(ctx context.Context) error { return f.writer.inTurn(ctx, work) })
		if errors.Is(err, follow.ErrReassigned) {
			continue
		}
		if err != nil {
			return err
		}
		f.follower.Advance(f.writer.reached, f.writer.metLoss)
		if _, err := f.tend(ctx); err != nil { // A busy topic leaves no pause for it.
			return err
		}
	}
}

// tend commits when Follow's timer runs out, and has leftover files looked for from time to time.
func (f *following) tend(ctx context.Context) (again time.Time, err error) {
	w := f.writer
	w.reached = maps.Clone(f.follower.Starts()) // which has any new partitions
	recoveryDue := w.files == nil && time.Now().After(f.recoverAt)
	// A writer that waited each time could always be overtaken by the pruning of a busier one.
	timerDue := w.pending() && (f.redoing && f.options.Follow || !time.Now().Before(w.deadline()))
	if !recoveryDue && !timerDue && !w.due(lake.AfterBatch) {
		if w.pending() {
			again = w.deadline()
		}
		return again, w.settle(false)
	}
	err = f.follower.Attend(ctx, func(context.Context) error { return w.flush() })
	if errors.Is(err, follow.ErrReassigned) {
		err = nil
	}
	if err == nil && recoveryDue {
		err = f.endWriter(true)
	}
	return time.Now(), err
}

// Claim starts a new writer on all the partitions, if there is none or they have changed.
func (f *following) Claim(ctx context.Context, assignment follow.Assignment) (follow.Claim, error) {
	idleLooksAgain := assignment.Rebalanced && len(assignment.Owned) == 0 // for deleted topics
	if f.writer != nil && len(assignment.Arrived) == 0 && !idleLooksAgain {
		return follow.Claim{}, nil
	}
	if err := f.Release(nil, nil); err != nil {
		return follow.Claim{}, err
	}
	selection, member := f.topics, f.member
	if own := f.follower.Member(); own != nil {
		selection, member = offsetrange.Partitions(assignment.Owned...), own
	}
	if err := f.startWriter(ctx, selection); err != nil {
		return follow.Claim{}, err
	}
	if member != nil {
		f.writer.onCommit = func(positions offsetrange.Positions) { f.tellGroup(member, positions) }
		f.tellGroup(member, f.writer.start)
	}
	return follow.Claim{Afresh: true, Starts: f.writer.start}, nil
}

// Release commits what has been read, so that the next owner need not read it again.
func (f *following) Release([]offsetrange.TopicPartition, offsetrange.Positions) error {
	if err := f.endWriter(true); !f.overtaken(err) {
		return err
	}
	return nil
}

// tellGroup has the group's offsets follow the destination, for lag tools.
func (f *following) tellGroup(member follow.Member, positions offsetrange.Positions) {
	ctx, cancel := context.WithTimeout(f.storeCtx, offsetsPatience)
	defer cancel()
	if err := member.Commit(ctx, positions); err != nil {
		f.session.Logger.WarnContext(f.storeCtx, "the group's offsets are behind the export", "error", err)
	}
}
