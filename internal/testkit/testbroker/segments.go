package testbroker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// SegmentBytes is the topic config for segments of this size, which may be tiny.
func (b *Broker) SegmentBytes(size int) string {
	b.t.Helper()
	results, err := b.Admin().ValidateCreateTopics(b.t.Context(), 1, -1, map[string]*string{"segment.bytes": new(fmt.Sprint(size))}, Name())
	require.NoError(b.t, err)
	if errors.Is(results.Error(), kerr.InvalidConfig) { // Kafka 4 wants 1 MiB
		return fmt.Sprint("internal.segment.bytes=", size)
	}
	return fmt.Sprint("segment.bytes=", size)
}

// ProduceIdempotent appends records from a producer of its own. Kafka's cleaner keeps
// such a producer's last batch, with its stamp, even if it takes all the records.
func (b *Broker) ProduceIdempotent(topic string, partition int32, records ...Record) {
	b.t.Helper()
	client := b.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	sent := make([]*kgo.Record, len(records))
	for i, r := range records {
		sent[i] = &kgo.Record{Topic: topic, Partition: partition, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
	}
	require.NoError(b.t, client.ProduceSync(b.t.Context(), sent...).FirstErr())
}

// Clean turns a topic's compaction on, and off again once the cleaner has taken
// the record at an offset. That must be in a segment that has been rolled.
func (b *Broker) Clean(topic string, partition int32, doomed int64) {
	b.t.Helper()
	b.setPolicy(topic, "compact,delete")
	b.await("wait for the cleaner", func(ctx context.Context) error {
		if b.compact != nil {
			b.compact()
		}
		start := map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(doomed)}}
		client := b.NewClient(kgo.ConsumePartitions(start))
		defer client.Close()
		fetches := client.PollRecords(ctx, 1)
		if records := fetches.Records(); len(records) == 0 || records[0].Offset == doomed {
			return errors.Join(fmt.Errorf("offset %d is still there", doomed), fetches.Err())
		}
		return nil
	})
	b.setPolicy(topic, "delete")
}

func (b *Broker) setPolicy(topic, policy string) {
	b.t.Helper()
	results, err := b.Admin().AlterTopicConfigs(b.t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, topic)
	require.NoError(b.t, err)
	require.NoError(b.t, results[0].Err)
}
