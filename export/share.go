package export

import (
	"context"
	"errors"
	"time"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/interrupt"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// settlePause paces the polls of a member that is done but for a rebalance.
	settlePause = 100 * time.Millisecond
	// offsetsPatience bounds a commit of the group's offsets, which nothing depends on.
	offsetsPatience = 5 * time.Second
)

// term is the export of one assignment. It has a goroutine of its own, so that
// neither a long survey nor a slow store keeps the member from polling.
type term struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// share exports the partitions that the group assigns. The group only saves
// work: it is the log that keeps a member who wakes late from doubling rows.
func (r *run) share(ctx context.Context) (err error) {
	var current *term
	var failure error
	endTerm := func() { // which commits what it has read
		if current != nil {
			current.cancel()
			<-current.done
			if !interrupt.Only(current.ctx, current.err) {
				failure = errors.Join(failure, current.err)
			}
			current = nil
		}
	}
	config := *r.options.Group
	for _, callback := range []*func(context.Context, []offsetrange.TopicPartition){&config.OnAssigned, &config.OnRevoked, &config.OnLost} {
		theirs := *callback
		*callback = func(ctx context.Context, partitions []offsetrange.TopicPartition) {
			if endTerm(); theirs != nil {
				theirs(ctx, partitions)
			}
		}
	}
	config.WarmUps = group.WarmUps{}
	topics, err := r.subscription(ctx)
	if err != nil {
		return err
	}
	member, err := group.Join(ctx, r.source.Pool(), topics, config)
	if err != nil {
		return err
	}
	defer func() {
		endTerm()
		if member.Close(); failure != nil {
			err = failure
		}
	}()

	for {
		assignment, err := member.Poll(ctx)
		if err != nil || failure != nil {
			return err
		}
		if current == nil {
			current = r.startTerm(ctx, member, assignment.Owned)
		}
		ended, again := current.done, (<-chan time.Time)(nil)
		select {
		case <-ended:
			if current.err != nil || assignment.Settled && !r.options.Follow {
				return current.err
			}
			if ended = nil; !r.options.Follow {
				again = time.After(settlePause)
			}
		default:
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-member.Due():
			if ended == nil && len(assignment.Owned) == 0 {
				endTerm() // so that an idle member too looks for deleted topics again
			}
		case <-ended:
		case <-again:
		}
	}
}

func (r *run) startTerm(ctx context.Context, member *group.Member, owned []offsetrange.TopicPartition) *term {
	t := &term{done: make(chan struct{})}
	ctx, t.cancel = context.WithCancel(ctx)
	t.ctx = ctx
	r.onPositions = func(logged offsetrange.Positions) {
		positions := offsetrange.Positions{}
		for _, tp := range owned {
			if position, ok := logged[tp]; ok {
				positions[tp] = position
			}
		}
		ctx, cancel := context.WithTimeout(r.storeCtx, offsetsPatience)
		defer cancel()
		if err := member.Commit(ctx, positions); err != nil {
			r.log.Warn("the group's offsets are behind the export", "error", err)
		}
	}
	go func() {
		defer close(t.done)
		if len(owned) > 0 {
			t.err = r.serve(ctx, offsetrange.Partitions(owned...))
		} else if t.err = r.ledger.findHead(ctx); t.err == nil {
			t.err = r.dropDeleted(ctx)
		}
	}()
	return t
}
