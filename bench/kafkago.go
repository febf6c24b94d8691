package main

import (
	"context"
	"errors"
	"time"

	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"
)

// kafkaGo runs one Reader and one set of builders for each partition. It is
// told where the partitions end.
var kafkaGo = contestant{name: "kafka-go", run: func(ctx context.Context, j job, m *meter) error {
	group, ctx := errgroup.WithContext(ctx)
	for partition := range j.Topic.Partitions {
		group.Go(func() error { return readWithKafkaGo(ctx, j, partition, m) })
	}
	return group.Wait()
}}

func readWithKafkaGo(ctx context.Context, j job, partition int32, m *meter) (err error) {
	r := kafka.NewReader(kafka.ReaderConfig{
		Brokers:         j.Brokers,
		Dialer:          &kafka.Dialer{DialFunc: m.dial},
		Topic:           j.Topic.Name,
		Partition:       int(partition),
		IsolationLevel:  kafka.ReadCommitted,
		MaxBytes:        8 << 20,
		MaxWait:         500 * time.Millisecond, // Close waits out the last, empty fetch
		QueueCapacity:   1024,
		ReadLagInterval: -1,
	})
	defer func() { err = errors.Join(err, r.Close()) }()

	// A context that cannot end makes each message's select cheaper. Closing
	// the Reader ends the wait instead.
	defer context.AfterFunc(ctx, func() { _ = r.Close() })()
	endless := context.WithoutCancel(ctx)

	const createTime = 0 // kafka-go does not report the timestamp type
	rows := newRowBuilder(j.Topic, m)
	for range j.Topic.PerPartition {
		msg, err := r.FetchMessage(endless)
		if err != nil {
			return err
		}
		rows.add(msg.Key, msg.Value, partition, msg.Offset, msg.Time, createTime)
	}
	rows.flush()
	return nil
}
