package testbroker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Name returns a name that no other test uses, for a topic, group or client.
func Name() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// Topic creates a uniquely named topic and returns its name. Each config is
// written "key=value".
func (b *Broker) Topic(partitions int32, configs ...string) string {
	b.t.Helper()
	name := Name()
	b.CreateTopic(name, partitions, configs...)
	return name
}

// CreateTopic creates a topic with the given name. It is deleted with the test.
func (b *Broker) CreateTopic(name string, partitions int32, configs ...string) {
	b.t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = &value
	}
	_, err := b.Admin().CreateTopic(b.t.Context(), partitions, -1, settings, name)
	require.NoError(b.t, err, "create topic %s", name)
	if b.shared {
		b.t.Cleanup(func() { b.DeleteTopic(name) })
	}
	b.awaitLeaders(name, partitions)
}

// DeleteTopic deletes a topic, if it exists.
func (b *Broker) DeleteTopic(name string) {
	b.t.Helper()
	b.await("delete topic "+name, func(ctx context.Context) error {
		if _, err := b.Admin().DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		if _, err := b.describe(ctx, name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return errors.Join(errors.New("the topic is still listed"), err)
		}
		return nil
	})
}

// RecreateTopic replaces a topic with an empty one of the same name and a new ID.
func (b *Broker) RecreateTopic(name string, partitions int32, configs ...string) {
	b.t.Helper()
	b.DeleteTopic(name)
	b.CreateTopic(name, partitions, configs...)
}

// AddPartitions grows a topic to the given number of partitions.
func (b *Broker) AddPartitions(topic string, total int32) {
	b.t.Helper()
	results, err := b.Admin().UpdatePartitions(b.t.Context(), int(total), topic)
	require.NoError(b.t, errors.Join(err, results.Error()))
	b.awaitLeaders(topic, total)
}

// DeleteRecords deletes a partition's records before the given offset.
func (b *Broker) DeleteRecords(topic string, partition int32, before int64) {
	b.t.Helper()
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.TimeoutMillis = int32(patience.Milliseconds())
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic:      topic,
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: before}},
	}}
	b.await("delete records", func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, b.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// TopicID returns a topic's ID.
func (b *Broker) TopicID(topic string) (id [16]byte) {
	b.t.Helper()
	b.await("describe "+topic, func(ctx context.Context) error {
		described, err := b.describe(ctx, topic)
		id = described.TopicID
		return err
	})
	return id
}

// TopicExists reports whether the cluster has the topic.
func (b *Broker) TopicExists(topic string) bool {
	b.t.Helper()
	_, err := b.describe(b.t.Context(), topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false
	}
	require.NoError(b.t, err)
	return true
}

// End returns a partition's high watermark.
func (b *Broker) End(topic string, partition int32) (end int64) {
	b.t.Helper()
	b.await("list offsets", func(ctx context.Context) (err error) {
		end, err = b.latest(ctx, topic, partition, false)
		return err
	})
	return end
}

// latest returns the high watermark or, if stable, the last stable offset.
func (b *Broker) latest(ctx context.Context, topic string, partition int32, stable bool) (int64, error) {
	offsets, err := b.listLatest(ctx, topic, []int32{partition}, stable)
	return offsets[partition], err
}

func (b *Broker) listLatest(ctx context.Context, topic string, partitions []int32, stable bool) (map[int32]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	if stable {
		request.IsolationLevel = 1
	}
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, -1
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p.Partition] = p.Offset
		}
	}
	return offsets, nil
}

// describe asks a broker, as the client's cache would miss a re-created topic.
func (b *Broker) describe(ctx context.Context, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// awaitLeaders waits until each partition's leader serves it.
func (b *Broker) awaitLeaders(topic string, count int32) {
	b.t.Helper()
	partitions := make([]int32, count)
	for i := range partitions {
		partitions[i] = int32(i)
	}
	b.await("wait for the leaders of "+topic, func(ctx context.Context) error {
		described, err := b.describe(ctx, topic)
		if err != nil {
			return err
		}
		if len(described.Partitions) < len(partitions) {
			return fmt.Errorf("only %d partitions are listed", len(described.Partitions))
		}
		_, err = b.listLatest(ctx, topic, partitions, false)
		return err
	})
}
