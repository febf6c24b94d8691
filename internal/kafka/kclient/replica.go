package kclient

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
)

// Route is who may serve a fetch (KIP-392).
type Route int

const (
	// ToLeader has the leader serve it. Only a leader's answers are evidence about a log.
	ToLeader Route = iota
	// ViaLeader lets the leader refer partitions to a nearer replica.
	ViaLeader
	// ToReplica goes to such a replica. The partitions must be Checked.
	ToReplica
)

// fetchFromReplica gives up on a replica as soon as its answer is overdue, since the leader can serve as well.
func (c *Client) fetchFromReplica(ctx context.Context, b *broker, f *Fetch) error {
	b.awaitQuota(ctx, kmsg.Fetch)
	asking, end := context.WithCancel(ctx)
	defer end()
	overdue := time.AfterFunc(f.MaxWait+overdueAfter, end)
	defer overdue.Stop()
	f.onAnswer = func() { overdue.Stop() }
	err := c.fetch(asking, b, b.exchange, f)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return connectError(b.addr, cluster.NoAnswer, os.ErrDeadlineExceeded)
	}
	return err
}

// noteReferrals gives the replicas that a response has named their addresses.
func (b *broker) noteReferrals(f *Fetch) {
	for i := range f.Partitions {
		p := &f.Partitions[i]
		if !p.Referred {
			continue
		}
		b.client.mu.Lock()
		p.Replica = b.client.nodes[p.replicaID]
		b.client.mu.Unlock()
		// Some brokers name themselves, or send records all the same.
		p.Referred = p.Replica != b.addr && p.Batches == nil
		if p.Referred && f.Route == ToLeader {
			b.ignoresRacks.Store(true)
		}
	}
}
