// Package demo runs an in-memory Kafka broker that holds sample topics.
package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the number of partitions of each sample topic.
const Partitions = 3

// Broker is a running broker. It listens on loopback only.
type Broker struct{ cluster *kfake.Cluster }

// Start starts a broker on the port, or on a free one if that is 0, and fills its topics.
func Start(ctx context.Context, port int) (*Broker, error) {
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.SeedTopics(Partitions, Orders, Payments, Shipments))
	if err != nil {
		return nil, fmt.Errorf("starting the demo broker: %w", err)
	}
	b := &Broker{cluster}
	now := time.Now()
	if err := b.produce(ctx, slices.Concat(orders(now), payments(now), shipments(now))); err != nil {
		b.Close()
		return nil, fmt.Errorf("filling the demo broker: %w", err)
	}
	return b, nil
}

// Addr returns the broker's host:port.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Close stops the broker.
func (b *Broker) Close() { b.cluster.Close() }

func (b *Broker) produce(ctx context.Context, records []*kgo.Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}
