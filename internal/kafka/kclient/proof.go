package kclient

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// confirmations is how often, and how far apart, bad news must be heard before
// it is believed: a broker's view can lag behind the cluster's.
const (
	confirmations     = 3
	confirmationPause = 100 * time.Millisecond
)

// confirm repeats ask, at another broker each time, while its answer is bad
// news: that something is gone, or has become shorter or older. The last answer
// is proof. An error never is, and asking again after one is up to [retry].
func (c *Client) confirm(ctx context.Context, ask func() (badNews bool, err error)) error {
	for asked := 1; ; asked++ {
		badNews, err := ask()
		if err != nil || !badNews || asked == confirmations {
			return err
		}
		c.doubt()
		interrupt.Sleep(ctx, time.Duration(asked)*confirmationPause)
	}
}

// doubt puts the broker that last gave metadata last in line: it may be cut off
// from the cluster, and not know.
func (c *Client) doubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered {
		c.contacts = slices.Concat(c.contacts[1:], c.contacts[:1])
	}
}

// rolledBack keeps the positions whose epochs the whole cluster is behind, as it
// is after a restore from a snapshot. One broker's word is not enough: a former
// leader that is cut off says the same, and still serves its shorter log.
func (c *Client) rolledBack(ctx context.Context, positions offsetrange.Positions) offsetrange.Positions {
	_ = c.confirm(ctx, func() (bool, error) { // a failure leaves no positions
		if len(positions) > 0 {
			positions = c.aheadOfEveryBroker(ctx, positions)
		}
		return len(positions) > 0, nil
	})
	return positions
}

// aheadOfEveryBroker needs an answer from each broker that any of them lists.
// A bootstrap address may stay silent, but is heard if it objects.
func (c *Client) aheadOfEveryBroker(ctx context.Context, positions offsetrange.Positions) offsetrange.Positions {
	c.mu.Lock()
	members, unasked := c.members, c.contacts
	c.mu.Unlock()
	ahead := maps.Clone(positions)
	asked, heard, led := map[string]bool{}, map[string]bool{}, map[offsetrange.TopicPartition]bool{}
	for len(unasked) > 0 && len(ahead) > 0 {
		addr := unasked[0]
		unasked = unasked[1:]
		if asked[addr] {
			continue
		}
		asked[addr] = true
		listed, err := c.broker(addr).testify(ctx, ahead, led)
		if err != nil && slices.Contains(members, addr) {
			return nil
		}
		heard[addr] = err == nil
		members, unasked = slices.Concat(members, listed), slices.Concat(unasked, listed)
	}
	if slices.ContainsFunc(members, func(addr string) bool { return !heard[addr] }) {
		return nil
	}
	maps.DeleteFunc(ahead, func(tp offsetrange.TopicPartition, _ offsetrange.Position) bool { return !led[tp] })
	return ahead
}

// testify takes out of ahead the positions that this broker is not behind, and
// marks in led those that it serves under an older epoch. It returns the brokers that it lists.
func (b *broker) testify(ctx context.Context, ahead offsetrange.Positions, led map[offsetrange.TopicPartition]bool) ([]string, error) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	view, err := b.metadata(ctx, topicNames(ahead.Partitions()))
	if err != nil {
		return nil, err
	}
	var own []target
	for tp, position := range ahead {
		leader, err := view.Leader(tp)
		id := view.Topics[tp.Topic].ID
		behind := err == nil && leader.Epoch.Before(position.Epoch) && !planning.Conflict(id, position.TopicID)
		if !behind {
			delete(ahead, tp)
		} else if leader.Addr == b.addr {
			own = append(own, target{tp, id, leader.Epoch})
		}
	}
	ends, err := epochEnds(ctx, b, own, func(t target) offsetrange.Epoch { return t.epoch })
	for tp := range ends.answers {
		led[tp] = true
	}
	return view.members, err
}
