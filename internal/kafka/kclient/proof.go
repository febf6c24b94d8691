package kclient

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Passing reports whether an error is worth another try. Unlike [cluster.Retriable] it covers
// UNKNOWN_SERVER_ERROR, which is any exception in a broker, and the codes of later brokers.
func Passing(err error) bool {
	code, isKafkas := errors.AsType[cluster.ErrorCode](err)
	unexplained := isKafkas && errors.Is(kerr.ErrorForCode(int16(code)), kerr.UnknownServerError)
	return cluster.Retriable(err) || unexplained && !holds[*cluster.ConnectError](err)
}

// retry repeats a look-up while its errors may pass, for [cluster.Config.RetryTimeout].
func (c *Client) retry(ctx context.Context, lookUp func() error) error {
	const triesBeforeFirstAnswer = 3
	tries := 0
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 25 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.2,
	}
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		err = lookUp()
		if err == nil {
			return none, nil
		}
		tries++
		hopeless := !c.answered.Load() && (tries >= triesBeforeFirstAnswer || isTimeout(err))
		if hopeless || !Passing(err) {
			return none, backoff.Permanent(err)
		}
		c.doubt()
		c.config.Logger.DebugContext(ctx, "retrying a look-up", "error", err)
		return none, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.config.RetryTimeout))
	return err
}

// confirmations is how often, and how far apart, bad news must be heard before
// it is believed: a broker's view can lag behind the cluster's.
const (
	confirmations     = 3
	confirmationPause = 100 * time.Millisecond
)

// confirm repeats ask, at another broker each time, while its answer is bad
// news: that something is gone, or has become shorter or older. The last answer
// is proof. An error never is, and asking again after one is up to [Client.retry].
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
	if c.answered.Load() {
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
	asked, heard, led := map[string]bool{}, map[string]bool{}, byPartition[bool]{}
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
func (b *broker) testify(ctx context.Context, ahead offsetrange.Positions, led byPartition[bool]) ([]string, error) {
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
	for tp, end := range ends {
		led[tp] = led[tp] || end.err == nil
	}
	return view.members, err
}

// topicMemory is how long a topic is remembered that no metadata has named.
// Nobody may ever ask about it again, and so learn that it is gone.
const topicMemory = time.Hour

type seenTopic struct {
	Topic
	at time.Time
}

// LastSeen is a topic as the latest metadata with it described it, without
// asking anyone. It is only a hint.
func (c *Client) LastSeen(name string) Topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[name].Topic
}

// seenAhead gives the epochs that the client has seen, and that view is behind.
func (c *Client) seenAhead(view Metadata) offsetrange.Positions {
	c.mu.Lock()
	defer c.mu.Unlock()
	ahead := offsetrange.Positions{}
	for name, topic := range view.Topics {
		known := c.topics[name]
		if !topic.continues(known.Topic) {
			continue
		}
		for partition := range min(len(topic.Leaders), len(known.Leaders)) {
			epoch := known.Leaders[partition].Epoch
			if topic.Leaders[partition].Epoch.Before(epoch) {
				ahead[offsetrange.TopicPartition{Topic: name, Partition: int32(partition)}] = offsetrange.Position{Epoch: epoch, TopicID: topic.ID}
			}
		}
	}
	return ahead
}

// remember corrects view by what the client knows, except for the topics of
// partitions that were rolled back, and keeps the result.
func (c *Client) remember(view Metadata, rolledBack offsetrange.Positions, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tp := range rolledBack {
		delete(c.topics, tp.Topic)
	}
	for name, topic := range view.Topics {
		if topic.Err == nil {
			topic = topic.notBehind(c.topics[name].Topic)
			view.Topics[name], c.topics[name] = topic, seenTopic{topic, now}
		}
	}
	if now.Sub(c.topicsSwept) > topicMemory {
		c.topicsSwept = now
		maps.DeleteFunc(c.topics, func(_ string, seen seenTopic) bool { return now.Sub(seen.at) > topicMemory })
	}
}

// continues reports whether the epochs of the two can be compared: they start again in a re-created topic.
func (t Topic) continues(known Topic) bool { return !t.ID.IsZero() && t.ID == known.ID }

// notBehind corrects the view of a broker that lags. A former leader that wakes
// from a pause names itself, and its shorter log would look like data loss.
func (t Topic) notBehind(known Topic) Topic {
	if !t.continues(known) {
		return t
	}
	for partition, leader := range known.Leaders {
		if partition == len(t.Leaders) {
			t.Leaders = append(t.Leaders, leader)
		} else if t.Leaders[partition].Epoch.Before(leader.Epoch) {
			t.Leaders[partition] = leader
		}
	}
	return t
}

// vanished lists the topics that the client has seen, and that an answer about names lacks.
func (c *Client) vanished(names []string, metadata Metadata) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	candidates := slices.Values(names)
	if names == nil {
		candidates = maps.Keys(c.topics)
	}
	var gone []string
	for name := range candidates {
		_, seen := c.topics[name]
		_, exists := metadata.Topics[name]
		if seen && !exists {
			gone = append(gone, name)
		}
	}
	return gone
}

// forget drops topics that are proven to be gone, with their counters.
func (c *Client) forget(names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		delete(c.topics, name)
		c.counters.update(func() { delete(c.counters.topics, name) })
	}
}
