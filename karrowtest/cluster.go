// Package karrowtest is for testing programs that use karrow: a Kafka cluster and a
// Schema Registry inside the test's process, and batches made from records.
//
// Whatever it makes ends with the test, and a failure ends the test. All but [Listen]
// and [Connect] use no socket, and so work in a testing/synctest bubble.
package karrowtest

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/fakefetch"
	"github.com/karrow-go/karrow/offsetrange"
)

// patience bounds every wait for the cluster.
const patience = time.Minute

// Cluster is Kafka as one test sees it. Its methods belong to the test's goroutine.
type Cluster struct {
	t       testing.TB
	brokers []string
	dial    func(ctx context.Context, network, address string) (net.Conn, error) // nil for TCP
	// client is replaced when a topic is deleted, as it would hold on to the old one.
	client     *kgo.Client
	hasAborted atomic.Bool
	// created is the topics to delete at the end, in a cluster that outlasts the test.
	created map[string]bool
}

// New starts a cluster of one broker, on a network in memory.
func New(t testing.TB) *Cluster {
	t.Helper()
	network := new(kfake.VirtualNetwork)
	return start(&Cluster{t: t, dial: network.DialContext}, kfake.Ports(9092), kfake.ListenFn(network.Listen))
}

// Listen is [New] on a free port of the loopback interface, which other processes can reach.
func Listen(t testing.TB) *Cluster {
	t.Helper()
	return start(&Cluster{t: t}, kfake.NumBrokers(1))
}

func start(c *Cluster, options ...kfake.Opt) *Cluster {
	c.t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Millisecond))...)
	must(c.t, "starting a cluster", err)
	c.t.Cleanup(fake.Close)
	fake.ControlKey(fakefetch.Key, fakefetch.KeepAborted(&c.hasAborted))
	c.brokers = fake.ListenAddrs()
	c.client = c.newClient()
	return c
}

// Connect runs the same tests on a real cluster without TLS or SASL. The topics that
// the test creates are deleted at its end.
func Connect(t testing.TB, brokers ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, brokers: brokers, created: map[string]bool{}}
	c.client = c.newClient()
	admin := kadm.NewClient(c.newClient())
	t.Cleanup(func() {
		for topic := range c.created {
			c.await("deleting "+topic, func(ctx context.Context) error { return deleteTopic(ctx, admin, topic) })
		}
	})
	return c
}

func must(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("karrowtest: %s: %v", doing, err)
	}
}

func (c *Cluster) newClient(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	options = append(options,
		kgo.SeedBrokers(c.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics(),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	if c.dial != nil {
		options = append(options, kgo.Dialer(c.dial))
	}
	client, err := kgo.NewClient(options...)
	must(c.t, "making a client", err)
	c.t.Cleanup(client.Close)
	return client
}

// do also works during clean-up, when the test's context has ended.
func (c *Cluster) do(doing string, work func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	must(c.t, doing, work(ctx))
}

// await repeats an attempt, as a real cluster answers before all its brokers know of a change.
func (c *Cluster) await(doing string, attempt func(context.Context) error) {
	c.t.Helper()
	c.do(doing, func(ctx context.Context) error {
		_, err := backoff.Retry(ctx, func() (none struct{}, _ error) { return none, attempt(ctx) },
			backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(patience/2))
		return err
	})
}

// Config is how karrow reaches the cluster.
func (c *Cluster) Config() cluster.Config {
	return cluster.Config{Brokers: slices.Clone(c.brokers), Dial: c.dial}
}

// Source opens a source on the cluster.
func (c *Cluster) Source() *batch.Source {
	c.t.Helper()
	source, err := batch.Open(c.Config())
	must(c.t, "opening a source", err)
	c.t.Cleanup(source.Close)
	return source
}

// CreateTopic makes an empty topic.
func (c *Cluster) CreateTopic(topic string, partitions int32) {
	c.t.Helper()
	c.do("creating "+topic, func(ctx context.Context) error {
		_, err := kadm.NewClient(c.client).CreateTopic(ctx, partitions, -1, nil, topic)
		return err
	})
	if c.created != nil {
		c.created[topic] = true
	}
	c.awaitPartitions(topic, partitions)
}

// AddPartitions grows a topic to a number of partitions.
func (c *Cluster) AddPartitions(topic string, total int32) {
	c.t.Helper()
	c.do("growing "+topic, func(ctx context.Context) error {
		results, err := kadm.NewClient(c.client).UpdatePartitions(ctx, int(total), topic)
		return errors.Join(err, results.Error())
	})
	c.awaitPartitions(topic, total)
	c.client = c.newClient()
}

func (c *Cluster) awaitPartitions(topic string, count int32) {
	c.t.Helper()
	c.await("waiting for the partitions of "+topic, func(ctx context.Context) error {
		ends, err := kadm.NewClient(c.client).ListEndOffsets(ctx, topic)
		if err == nil && len(ends[topic]) < int(count) {
			err = kerr.UnknownTopicOrPartition
		}
		return errors.Join(err, ends.Error())
	})
}

// DeleteTopic deletes a topic. One that is created with its name afterwards is another, as in Kafka.
func (c *Cluster) DeleteTopic(topic string) {
	c.t.Helper()
	c.await("deleting "+topic, func(ctx context.Context) error { return deleteTopic(ctx, kadm.NewClient(c.client), topic) })
	c.client = c.newClient()
}

// deleteTopic succeeds once the topic is unknown.
func deleteTopic(ctx context.Context, admin *kadm.Client, topic string) error {
	_, err := admin.DeleteTopic(ctx, topic)
	if err == nil {
		_, err = admin.DeleteTopic(ctx, topic)
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return errors.Join(errors.New("the topic is still there"), err)
}

// DeleteRecords deletes a partition's records before an offset, as retention does.
func (c *Cluster) DeleteRecords(topic string, partition int32, before int64) {
	c.t.Helper()
	c.do("deleting records of "+topic, func(ctx context.Context) error {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, before, -1)
		results, err := kadm.NewClient(c.client).DeleteRecords(ctx, offsets)
		return errors.Join(err, results.Error())
	})
}

// Committed gives a group's offsets.
func (c *Cluster) Committed(group string) map[offsetrange.TopicPartition]int64 {
	c.t.Helper()
	offsets := map[offsetrange.TopicPartition]int64{}
	c.do("looking up the offsets of "+group, func(ctx context.Context) error {
		fetched, err := kadm.NewClient(c.client).FetchOffsets(ctx, group)
		for _, o := range fetched.Sorted() {
			offsets[offsetrange.TopicPartition{Topic: o.Topic, Partition: o.Partition}] = o.At
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}
