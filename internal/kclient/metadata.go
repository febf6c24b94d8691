package kclient

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/sleep"
	"github.com/karrow-go/karrow/offsetrange"
)

// Metadata is one broker's view of the cluster, except that it never names a
// leader which the client has already seen replaced.
type Metadata struct {
	ClusterID string
	// Topics has no entry for a topic that does not exist.
	Topics map[string]Topic
}

// Topic is a topic's identity and the leaders of its partitions.
type Topic struct {
	ID       offsetrange.TopicID
	Internal bool
	// Leaders is indexed by partition.
	Leaders []Leader
	// Err is the broker's error for this topic, such as [cluster.TopicAuthorizationFailed].
	Err error
}

// Leader is the broker that serves a partition.
type Leader struct {
	// Addr is host:port, or empty during an election.
	Addr  string
	Epoch offsetrange.Epoch
}

// Leader looks a partition up. Its error matches [cluster.UnknownTopicOrPartition] if
// the partition does not exist.
func (m Metadata) Leader(tp offsetrange.TopicPartition) (Leader, error) {
	topic, ok := m.Topics[tp.Topic]
	switch {
	case topic.Err != nil:
		return Leader{}, topic.Err
	case !ok || int(tp.Partition) >= len(topic.Leaders):
		return Leader{}, fmt.Errorf("%v: %w", tp, cluster.UnknownTopicOrPartition)
	case topic.Leaders[tp.Partition].Addr == "":
		return Leader{}, fmt.Errorf("%v: %w", tp, cluster.LeaderNotAvailable)
	}
	return topic.Leaders[tp.Partition], nil
}

// Metadata asks about the named topics, or about all if names is nil. The
// answer is never cached, and asking never creates a topic.
func (c *Client) Metadata(ctx context.Context, names []string) (Metadata, error) {
	return retry(ctx, c, func() (Metadata, error) { return c.metadataOnce(ctx, names) })
}

// Refresh is [Client.Metadata] for callers that doubt the last answer, and do
// their own retrying. It prefers another broker, and tries each once.
func (c *Client) Refresh(ctx context.Context, names []string) (Metadata, error) {
	c.doubt()
	return c.metadataOnce(ctx, names)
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

func (c *Client) metadataOnce(ctx context.Context, names []string) (Metadata, error) {
	c.mu.Lock()
	contacts := c.contacts
	c.mu.Unlock()

	type answer struct {
		addr     string
		response *kmsg.MetadataResponse
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	answers := make(chan answer)
	asked, pending := 0, 0
	defer func() {
		for cancel(); pending > 0; pending-- {
			<-answers
		}
	}()
	// A broker that hangs must not hide those that would answer.
	const askAnotherAfter = time.Second
	var failure error
	for asked < len(contacts) || pending > 0 {
		var impatience <-chan time.Time
		if asked < len(contacts) {
			go func(addr string) {
				response, err := call[*kmsg.MetadataResponse](ctx, c.broker(addr), metadataRequest(names), 0)
				answers <- answer{addr, response, err}
			}(contacts[asked])
			asked, pending, impatience = asked+1, pending+1, time.After(askAnotherAfter)
		}
		select {
		case <-impatience:
		case a := <-answers:
			pending--
			if a.err == nil {
				return c.absorb(a.addr, a.response), nil
			}
			if failure == nil || !cluster.Retriable(a.err) {
				failure = a.err
			}
		}
	}
	return Metadata{}, failure
}

func metadataRequest(names []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
		for i := range names {
			request.Topics[i].Topic = &names[i]
		}
	}
	return request
}

func (c *Client) absorb(from string, response *kmsg.MetadataResponse) Metadata {
	addrs := make(map[int32]string, len(response.Brokers))
	for _, b := range response.Brokers {
		addrs[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	c.noteBrokers(from, slices.Sorted(maps.Values(addrs)))

	metadata := Metadata{Topics: make(map[string]Topic, len(response.Topics))}
	if response.ClusterID != nil {
		metadata.ClusterID = *response.ClusterID
	}
	for _, t := range response.Topics {
		if t.Topic == nil || cluster.ErrorCode(t.ErrorCode) == cluster.UnknownTopicOrPartition {
			continue
		}
		topic := Topic{ID: t.TopicID, Internal: t.IsInternal, Leaders: make([]Leader, len(t.Partitions))}
		if t.ErrorCode != 0 {
			topic.Err = fmt.Errorf("topic %q: %w", *t.Topic, cluster.ErrorCode(t.ErrorCode))
		}
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(topic.Leaders) {
				topic.Leaders[p.Partition] = Leader{addrs[p.Leader], offsetrange.EpochOf(p.LeaderEpoch)}
			}
		}
		metadata.Topics[*t.Topic] = topic
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, topic := range metadata.Topics {
		if topic.Err == nil {
			topic = topic.notBehind(c.topics[name])
			metadata.Topics[name], c.topics[name] = topic, topic
		}
	}
	return metadata
}

// notBehind corrects the view of a broker that lags. A former leader that wakes
// from a pause names itself, and its shorter log would look like data loss.
func (t Topic) notBehind(known Topic) Topic {
	if t.ID.IsZero() || t.ID != known.ID { // epochs start again in a re-created topic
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

// LastSeen is a topic as the latest metadata with it described it, without
// asking anyone. It is only a hint.
func (c *Client) LastSeen(name string) Topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[name]
}

// noteBrokers puts the broker that answered first among the contacts, and
// closes the connections to those that have left.
func (c *Client) noteBrokers(answered string, members []string) {
	contacts := []string{answered}
	// Its successors come next, so that repeated doubts go round the whole cluster.
	place, _ := slices.BinarySearch(members, answered)
	for _, addr := range slices.Concat(members[place:], members[:place], c.config.Brokers) {
		if !slices.Contains(contacts, addr) {
			contacts = append(contacts, addr)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contacts, c.members, c.answered = contacts, members, true
	for addr, b := range c.brokers {
		if !slices.Contains(contacts, addr) {
			b.transport.CloseIdleConnections()
			delete(c.brokers, addr)
		}
	}
}

// confirmations is how often, and how far apart, the absence of a topic must be
// seen before it is believed: a broker's metadata can lag behind the cluster's.
const (
	confirmations     = 3
	confirmationPause = 100 * time.Millisecond
)

// confirmedMetadata asks again, a few times, while the answer is not as expected.
func (c *Client) confirmedMetadata(ctx context.Context, names []string, expected func(Metadata) bool) (Metadata, error) {
	for asked := 1; ; asked++ {
		metadata, err := c.Metadata(ctx, names)
		if err != nil || asked == confirmations || expected(metadata) {
			return metadata, err
		}
		c.doubt()
		sleep.For(ctx, time.Duration(asked)*confirmationPause)
	}
}

// Select lists the partitions of a selection in order. A named topic or
// partition that does not exist is an error; a pattern may match nothing.
func (c *Client) Select(ctx context.Context, selection offsetrange.Selection) ([]offsetrange.TopicPartition, error) {
	metadata, err := c.selectedMetadata(ctx, selection)
	if err != nil {
		return nil, err
	}
	return metadata.Partitions(selection), nil
}

func (c *Client) selectedMetadata(ctx context.Context, selection offsetrange.Selection) (Metadata, error) {
	if err := selection.Validate(); err != nil {
		return Metadata{}, err
	}
	metadata, err := c.confirmedMetadata(ctx, selection.TopicNames(), func(m Metadata) bool {
		return m.lacks(selection) == nil
	})
	if err == nil {
		err = metadata.lacks(selection)
	}
	return metadata, err
}

// Partitions lists the partitions of a selection that exist, in order.
func (m Metadata) Partitions(selection offsetrange.Selection) []offsetrange.TopicPartition {
	var selected []offsetrange.TopicPartition
	named := selection.TopicNames() != nil
	for name, topic := range m.Topics {
		for partition := range int32(len(topic.Leaders)) {
			if tp := (offsetrange.TopicPartition{Topic: name, Partition: partition}); (named || !topic.Internal) && selection.Contains(tp) {
				selected = append(selected, tp)
			}
		}
	}
	slices.SortFunc(selected, offsetrange.TopicPartition.Compare)
	return selected
}

func (m Metadata) lacks(selection offsetrange.Selection) error {
	for _, name := range selection.TopicNames() {
		if topic, ok := m.Topics[name]; !ok {
			return &cluster.UnknownTopicError{Topic: name}
		} else if topic.Err != nil {
			return topic.Err
		}
	}
	for _, tp := range selection.Assigned() {
		if count := len(m.Topics[tp.Topic].Leaders); int(tp.Partition) >= count {
			return invalid.Errorf("topic %q has no partition %d: its partitions are 0 to %d", tp.Topic, tp.Partition, count-1)
		}
	}
	return nil
}
