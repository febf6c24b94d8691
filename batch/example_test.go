package batch_test

import (
	"cmp"
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

func Example() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	defer broker.Close()
	ctx := context.Background()
	if err := cmp.Or(produce(ctx, broker.ListenAddrs()), printOrders(ctx, broker.ListenAddrs())); err != nil {
		log.Print(err)
	}
	// Output:
	// 0 tea
	// 1 milk
	// 2 bread
}

func printOrders(ctx context.Context, brokers []string) error {
	source, err := batch.Open(cluster.Config{Brokers: brokers})
	if err != nil {
		return err
	}
	defer source.Close()

	rows, err := source.Read(ctx, batch.Query{Topics: offsetrange.Topics("orders")})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		for row := range converter.Rows(rows.Record()) {
			fmt.Println(row.Offset(), string(row.Value()))
		}
	}
	return rows.Err()
}

func ExampleSource_Stream() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	defer broker.Close()
	ctx := context.Background()
	if err := cmp.Or(produce(ctx, broker.ListenAddrs()), followOrders(ctx, broker.ListenAddrs())); err != nil {
		log.Print(err)
	}
	// Output:
	// micro-batch 0 has 2 rows
	// micro-batch 1 has 1 rows
}

func followOrders(ctx context.Context, brokers []string) error {
	source, err := batch.Open(cluster.Config{Brokers: brokers})
	if err != nil {
		return err
	}
	defer source.Close()

	query := batch.Query{Topics: offsetrange.Topics("orders")}
	stream, err := source.Stream(ctx, query, batch.StreamOptions{MaxOffsets: 2, AvailableNow: true})
	if err != nil {
		return err
	}
	defer stream.Close()
	for microBatch, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		var count int64
		for microBatch.Next() {
			count += microBatch.Record().NumRows()
		}
		if err := microBatch.Commit(ctx); err != nil { // also if reading failed
			return err
		}
		fmt.Println("micro-batch", microBatch.ID, "has", count, "rows")
	}
	return nil
}

func produce(ctx context.Context, brokers []string) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.ProduceSync(ctx, kgo.StringRecord("tea"), kgo.StringRecord("milk"), kgo.StringRecord("bread")).FirstErr()
}
