// Command stateful counts a topic's records by key. Its copies share the
// partitions, and a new copy warms its counts up before it takes any over.
//
//	go run ./cmd/karrow demo --serve --port 9092 &
//	go run ./examples/stateful localhost:9092 orders
//
// Start a second and a third copy in other terminals, and then stop one.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: stateful BROKER TOPIC")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, cluster.Config{Brokers: []string{os.Args[1]}}, os.Args[2], group.Config{ID: "karrow-stateful"}, log.Default())
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, config cluster.Config, topic string, member group.Config, logger *log.Logger) error {
	source, err := batch.Open(config)
	if err != nil {
		return err
	}
	defer source.Close()

	counts := &tallies{logger: logger, byPartition: map[offsetrange.TopicPartition]map[string]int64{}}
	member.WarmUps.Enabled = true
	member.OnAssigned = func(_ context.Context, partitions []offsetrange.TopicPartition) {
		for _, tp := range partitions {
			logger.Printf("taking %v, with %d keys ready", tp, len(counts.byPartition[tp]))
		}
	}
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert.Columns = []string{"partition", "key"}
	stream, err := source.Stream(ctx, query, batch.StreamOptions{Group: &member, State: counts})
	if err != nil {
		return err
	}
	defer stream.Close()

	for mb, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		for mb.Next() {
			partition := mb.Record().Column(0).(*array.Int32).Value(0) // A record is from one partition.
			counts.add(offsetrange.TopicPartition{Topic: topic, Partition: partition}, mb.Record())
		}
		// A signal must not cut the commit short, or the next owner would repeat the micro-batch.
		err := mb.Commit(context.WithoutCancel(ctx))
		if _, lost := errors.AsType[*group.LostError](err); lost {
			logger.Print(err) // The stream has dropped their counts, and rejoins.
		} else if err != nil {
			return err
		} else {
			logger.Printf("counted %v", mb.Ranges)
		}
	}
	return nil
}

// tallies is a [batch.State]. Only the stream's goroutine uses it, so it needs no lock.
type tallies struct {
	logger      *log.Logger
	byPartition map[offsetrange.TopicPartition]map[string]int64
}

func (t *tallies) Open(_ context.Context, tp offsetrange.TopicPartition) (offsetrange.Position, error) {
	t.logger.Printf("restoring %v", tp)
	t.byPartition[tp] = map[string]int64{}
	return offsetrange.Position{}, nil // From offset 0. A snapshot would start later.
}

func (t *tallies) Restore(_ context.Context, tp offsetrange.TopicPartition, record arrow.Record) error {
	t.add(tp, record)
	return nil
}

func (t *tallies) Drop(tp offsetrange.TopicPartition) {
	t.logger.Printf("dropping %v, with %d keys", tp, len(t.byPartition[tp]))
	delete(t.byPartition, tp)
}

func (t *tallies) add(tp offsetrange.TopicPartition, record arrow.Record) {
	counts, keys := t.byPartition[tp], record.Column(1).(*array.Binary)
	for i := range keys.Len() {
		counts[string(keys.Value(i))]++ // A copy, so that the map does not pin the record.
	}
}
