package consumerpool

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

func (p lender) Await(ctx context.Context, positions offsetrange.Positions, maxWait time.Duration, reuse bool) (offsetrange.Positions, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ready := make(chan struct{}, 1)
	consumers := make([]*consumer, 0, len(positions))
	for tp, position := range positions {
		c := p.lend(offsetrange.Between(tp, position, offsetrange.Position{Offset: position.Offset}), reuse)
		c.ready, c.waiting, c.caughtUp = ready, true, c.end <= position.Offset
		// What it held may end before the position, if another consumer read on.
		if c.fetchFrom.Offset == position.Offset && c.held > 0 {
			c.forget()
		}
		p.want(c)
		consumers = append(consumers, c)
	}
	defer func() {
		for _, c := range consumers {
			c.ready, c.waiting = c.ownReady, false
			p.takeBack(c)
		}
	}()

	// A busy partition may end every wait at once. The quiet ones are asked all
	// the same, and a later wait finds their answers.
	if p.ctx.Err() == nil {
		p.schedule(time.Now())
	}

	timer := time.NewTimer(maxWait)
	defer timer.Stop()
	for expired := false; ; {
		ends, err := readable(consumers)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case p.ctx.Err() != nil:
			return nil, cluster.ErrClosed
		case len(ends) > 0 || err != nil || expired:
			return ends, err
		}
		p.mu.Unlock()
		select {
		case <-ready:
		case <-timer.C:
			expired = true
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
		p.mu.Lock()
	}
}

func readable(consumers []*consumer) (ends offsetrange.Positions, err error) {
	for _, c := range consumers {
		if end := c.readableEnd(); end.Offset > c.position.Offset {
			if ends == nil {
				ends = offsetrange.Positions{}
			}
			ends[c.partition] = end
		} else if c.err != nil {
			return nil, c.err
		}
	}
	return ends, nil
}

// readableEnd avoids the epoch of a leader that may have written nothing: its
// successor would not know that epoch, which is a sign of truncation.
func (c *consumer) readableEnd() offsetrange.Position {
	if c.fetchFrom.Offset > c.position.Offset && c.fetchFrom.Epoch.Before(c.checkedUnder) {
		return c.fetchFrom
	}
	return offsetrange.Position{Offset: max(c.end, c.fetchFrom.Offset), Epoch: c.checkedUnder, TopicID: c.position.TopicID}
}
