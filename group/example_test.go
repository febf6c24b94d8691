package group_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

func Example() {
	broker := kfake.MustCluster(kfake.SeedTopics(2, "orders"))
	defer broker.Close()
	if err := work(context.Background(), broker.ListenAddrs()); err != nil {
		log.Print(err)
	}
	// Output:
	// working on [orders-0 orders-1]
	// handing over [orders-0 orders-1]
}

func work(ctx context.Context, brokers []string) error {
	pool, err := consumerpool.Open(cluster.Config{Brokers: brokers}, consumerpool.Config{})
	if err != nil {
		return err
	}
	defer pool.Close()

	member, err := group.Join(ctx, pool, offsetrange.Topics("orders"), group.Config{
		ID: "billing",
		OnRevoked: func(_ context.Context, partitions []offsetrange.TopicPartition) {
			fmt.Println("handing over", partitions)
		},
	})
	if err != nil {
		return err
	}
	defer member.Close()

	// A service would poll again after each unit of work, and whenever Due is closed.
	assignment, err := member.Poll(ctx)
	if err != nil {
		return err
	}
	fmt.Println("working on", assignment.Owned)
	return member.Commit(ctx, offsetrange.Positions{assignment.Owned[0]: {Offset: 0}})
}
