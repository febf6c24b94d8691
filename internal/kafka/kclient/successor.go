package kclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/interrupt"
)

// overdueAfter is how long a leader may keep a request before others are asked
// whether it still leads, and how often they are asked from then on.
const overdueAfter = 2 * time.Second

// whileLeading runs ask, which the broker at addr may hold for wait, and ends it
// early if another broker takes over one of the targets. A broker that is frozen
// or cut off closes no connection, and the cluster replaces it long before
// [cluster.Config.RequestTimeout].
func (c *Client) whileLeading(ctx context.Context, addr string, wait time.Duration, targets func() []target, ask func(context.Context) error) error {
	leading, end := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	watch := time.AfterFunc(wait+overdueAfter, func() {
		defer close(watched)
		end(c.awaitSuccessor(leading, addr, targets()))
	})
	err := ask(leading)
	end(nil)
	if !watch.Stop() {
		<-watched
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return context.Cause(leading)
	}
	return err
}

// awaitSuccessor returns nil only once the context has ended.
func (c *Client) awaitSuccessor(ctx context.Context, addr string, targets []target) error {
	topics := make([]string, len(targets))
	for i, t := range targets {
		topics[i] = t.Topic
	}
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	for ; ctx.Err() == nil; interrupt.Sleep(ctx, overdueAfter) {
		metadata, _ := c.Refresh(ctx, topics) // without an answer, nobody is known to have taken over
		for _, t := range targets {
			if leader, err := metadata.Leader(t.TopicPartition); err == nil && leader.Addr != addr && !leader.Epoch.Before(t.epoch) {
				return fmt.Errorf("broker %s does not answer, and %s now leads %v: %w", addr, leader.Addr, t.TopicPartition, cluster.NotLeaderOrFollower)
			}
		}
	}
	return nil
}
