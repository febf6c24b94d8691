package follow

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// brokers is all of a follower's I/O, and its clock. Tests script it.
type brokers interface {
	// join also gives the ends of all the topics' partitions.
	join(context.Context, group.Config) (Member, offsetrange.Positions, error)
	// lookUp gives each partition's range from its start to its end, and the loss that is
	// tolerated. In a group it covers the owned partitions, and otherwise all.
	lookUp(ctx context.Context, owned []offsetrange.TopicPartition, starts offsetrange.Positions) ([]offsetrange.Range, []offsetrange.Gap, error)
	// await gives the ends of the partitions that have records after their starts, as soon as one has.
	await(ctx context.Context, starts offsetrange.Positions, until time.Time) (offsetrange.Positions, error)
	sleep(ctx context.Context, until time.Time)
	now() time.Time
	meters() *session.Set[*session.LagMeter]
}

type liveBrokers struct {
	pool *consumerpool.Pool
	*session.Session
	Options
}

func (b *liveBrokers) join(ctx context.Context, config group.Config) (Member, offsetrange.Positions, error) {
	member, err := group.Join(ctx, b.pool, b.Topics, config)
	if err != nil {
		return nil, nil, err
	}
	_, logs, err := b.Client.SelectLogs(ctx, b.Topics)
	ends := make(offsetrange.Positions, len(logs))
	for tp, log := range logs {
		ends[tp] = offsetrange.Position{Offset: log.End}
	}
	return member, ends, err
}

func (b *liveBrokers) lookUp(
	ctx context.Context, owned []offsetrange.TopicPartition, starts offsetrange.Positions,
) (ranges []offsetrange.Range, gaps []offsetrange.Gap, err error) {
	if b.Group == nil {
		ranges, gaps, err = Discover(ctx, b.Client, b.Topics, starts)
	} else {
		ranges, gaps, err = locate(ctx, b.Client, owned, starts)
	}
	if err != nil {
		return nil, nil, err
	}
	return ranges, gaps, b.Tolerate(ctx, gaps, b.AllowDataLoss)
}

func (b *liveBrokers) await(ctx context.Context, starts offsetrange.Positions, until time.Time) (offsetrange.Positions, error) {
	return b.Consumers.Await(ctx, starts, time.Until(until), !b.DisableConsumerReuse)
}

func (*liveBrokers) sleep(ctx context.Context, until time.Time) {
	interrupt.Sleep(ctx, time.Until(until))
}
func (*liveBrokers) now() time.Time                            { return time.Now() }
func (b *liveBrokers) meters() *session.Set[*session.LagMeter] { return &b.Meters }
