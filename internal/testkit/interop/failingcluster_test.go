//go:build unix

package interop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const (
	failingNodes = 3
	// failingPatience bounds each wait. It is for machines far slower than most.
	failingPatience = 3 * time.Minute
	failingTick     = 50 * time.Millisecond
	failingSession  = 3 * time.Second
	// failingDiscovery is short, so that look-ups meet the failures as well.
	failingDiscovery = 500 * time.Millisecond
)

// failingCluster is three brokers that notice each other's failures quickly. On
// a busy machine they also suspect healthy ones, which only adds elections.
type failingCluster struct {
	*testbroker.OwnBroker
	// control gives up on a silent broker soon, and tries another.
	control *kgo.Client
}

// startFailingCluster passes configure on to [realkafka.Config]. It may be nil.
func startFailingCluster(t *testing.T, configure func(node int, addr string, properties map[string]string)) failingCluster {
	t.Helper()
	b := testbroker.Own(t, realkafka.Config{Nodes: failingNodes, SeparateController: true, HeapMiB: 256, Properties: map[string]string{
		"broker.session.timeout.ms":    "3000",
		"broker.heartbeat.interval.ms": "300",
		"replica.fetch.backoff.ms":     "100",
		"replica.fetch.wait.max.ms":    "200",
		"auto.leader.rebalance.enable": "false",
		"group.min.session.timeout.ms": fmt.Sprint(failingSession.Milliseconds()),
		// Every broker coordinates some groups, and every other can take them over.
		"offsets.topic.num.partitions":     fmt.Sprint(failingNodes),
		"offsets.topic.replication.factor": fmt.Sprint(failingNodes),
	}, Configure: configure})
	return failingCluster{b, b.NewClient(kgo.RequestTimeoutOverhead(2 * time.Second))}
}

// eventually repeats attempt until it succeeds.
func eventually(t *testing.T, what string, attempt func(context.Context) error) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		assert.NoError(c, attempt(ctx))
	}, failingPatience, failingTick, what)
}

// createTopic makes a partition for each list of replicas, led by the first.
func (c failingCluster) createTopic(t *testing.T, replicas ...[]int32) string {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: testbroker.Name(), NumPartitions: -1, ReplicationFactor: -1}
	for partition, nodes := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: nodes})
	}
	// So that losing one replica leaves another that has every record.
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new(fmt.Sprint(max(len(replicas[0])-1, 1)))}}
	eventually(t, "create a topic", func(ctx context.Context) error {
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Topics = append(request.Topics, topic)
		response, err := request.RequestWith(ctx, c.control)
		if err != nil || response.Topics[0].ErrorCode == kerr.TopicAlreadyExists.Code {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
	c.heal(t, topic.Topic)
	return topic.Topic
}

// describe gives one broker's view of a topic.
func (c failingCluster) describe(ctx context.Context, node int, topic string) ([]kmsg.MetadataResponseTopicPartition, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.control.SeedBrokers()[node])
	if err != nil {
		return nil, err
	}
	return response.Topics[0].Partitions, kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// elect asks for an election through one broker. Callers look at the outcome themselves.
func (c failingCluster) elect(ctx context.Context, node int, how kadm.ElectLeadersHow, topic string, partition int32) {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType = int8(how)
	request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}
	_, _ = request.RequestWith(ctx, c.control.SeedBrokers()[node])
}

// revive starts the brokers that are down.
func (c failingCluster) revive(t *testing.T) {
	t.Helper()
	for node := range failingNodes {
		if c.Cluster.Running(node) {
			require.NoError(t, c.Cluster.Resume(node))
		} else {
			require.NoError(t, c.Cluster.Restart(t.Context(), node))
		}
	}
}

// heal revives the brokers, and waits until all of them see the topic's replicas
// in sync and its first replicas leading.
func (c failingCluster) heal(t *testing.T, topic string) {
	t.Helper()
	c.revive(t)
	eventually(t, "wait for a healthy topic", func(ctx context.Context) (failure error) {
		for node := range failingNodes {
			partitions, err := c.describe(ctx, node, topic)
			if err != nil {
				return err
			}
			for _, p := range partitions {
				if len(p.ISR) < len(p.Replicas) {
					return fmt.Errorf("partition %d has only %v of %v in sync", p.Partition, p.ISR, p.Replicas)
				} else if p.Leader != p.Replicas[0] {
					c.elect(ctx, node, kadm.ElectPreferredReplica, topic, p.Partition)
					failure = errors.New("a preferred replica does not lead yet")
				}
			}
		}
		return failure
	})
}

// awaitPartition waits until a broker's view of a partition is as wanted.
func (c failingCluster) awaitPartition(
	t *testing.T, what string, node int, topic string, partition int32, wanted func(context.Context, kmsg.MetadataResponseTopicPartition) bool,
) {
	t.Helper()
	eventually(t, what, func(ctx context.Context) error {
		partitions, err := c.describe(ctx, node, topic)
		if err == nil && !slices.ContainsFunc(partitions, func(p kmsg.MetadataResponseTopicPartition) bool {
			return p.Partition == partition && wanted(ctx, p)
		}) {
			return fmt.Errorf("the partitions are %+v", partitions)
		}
		return err
	})
}

// source fetches one record batch at a time, so that most of a range is still on
// the brokers when they fail. Its requests outlast the test's patience: a silent
// leader has to be left because it has a successor, not because of a timeout.
func (c failingCluster) source(t *testing.T) *batch.Source {
	t.Helper()
	return c.sourceWith(t, 2*failingPatience)
}

// memberSource has short requests, as only their timeout frees a commit from a silent coordinator.
func (c failingCluster) memberSource(t *testing.T) *batch.Source {
	t.Helper()
	return c.sourceWith(t, failingSession)
}

func (c failingCluster) sourceWith(t *testing.T, requestTimeout time.Duration) *batch.Source {
	t.Helper()
	config := c.Config()
	config.RequestTimeout, config.RetryTimeout = requestTimeout, failingPatience
	pool, err := consumerpool.Open(config, consumerpool.Config{FetchBytes: 1})
	require.NoError(t, err)
	source := batch.NewSource(pool)
	t.Cleanup(source.Close)
	return source
}
