package reader_test

import (
	"cmp"
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func Example() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	defer broker.Close()
	ctx := context.Background()
	if err := cmp.Or(produce(ctx, broker.ListenAddrs()), printOrders(ctx, broker.ListenAddrs())); err != nil {
		log.Print(err)
	}
	// Output:
	// 1 milk
	// 2 bread
}

func printOrders(ctx context.Context, brokers []string) error {
	pool, err := consumerpool.Open(cluster.Config{Brokers: brokers}, consumerpool.Config{})
	if err != nil {
		return err
	}
	defer pool.Close()

	orders := offsetrange.TopicPartition{Topic: "orders", Partition: 0}
	r, err := reader.Open(ctx, pool, offsetrange.Range{TopicPartition: orders, From: 1, Until: offsetrange.Latest}, reader.Options{})
	if err != nil {
		return err
	}
	defer r.Close()
	for row := range r.Rows() {
		fmt.Println(row.Offset(), string(row.Value()))
	}
	return r.Err()
}

func produce(ctx context.Context, brokers []string) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.ProduceSync(ctx, kgo.StringRecord("tea"), kgo.StringRecord("milk"), kgo.StringRecord("bread")).FirstErr()
}
