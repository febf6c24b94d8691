package main

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	franz = contestant{name: "franz-go", run: func(ctx context.Context, j job, m *meter) error {
		return readWithFranz(ctx, j, m)
	}}
	// Over a slow link, fewer and larger fetches beat franz-go's default of 1 MiB a partition.
	franzLargeFetches = contestant{name: "franz-go, 16 MiB fetches", run: func(ctx context.Context, j job, m *meter) error {
		return readWithFranz(ctx, j, m, kgo.FetchMaxPartitionBytes(16<<20), kgo.FetchMaxBytes(64<<20))
	}}
)

func readWithFranz(ctx context.Context, j job, m *meter, tuning ...kgo.Opt) error {
	rows := newRowBuilder(j.Topic, m)
	take := func(r *kgo.Record) {
		rows.add(r.Key, r.Value, r.Partition, r.Offset, r.Timestamp, int32(r.Attrs.TimestampType()))
	}
	return consumeWithFranz(ctx, j, m, take, rows.flush, tuning...)
}

// consumeWithFranz lends each record to take, and calls finish before it closes the client.
func consumeWithFranz(ctx context.Context, j job, m *meter, take func(*kgo.Record), finish func(), tuning ...kgo.Opt) error {
	client, err := kgo.NewClient(append(tuning,
		kgo.SeedBrokers(j.Brokers...),
		kgo.Dialer(m.dial),
		kgo.ConsumeTopics(j.Topic.Name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableFetchSessions(),
		kgo.DisableClientMetrics(),
		kgo.WithPools(new(franzPools)),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()

	// A bounded read has to learn where it ends. The first fetch is under way meanwhile.
	ends, err := kadm.NewClient(client).ListCommittedOffsets(ctx, j.Topic.Name)
	if err != nil {
		return err
	}
	if err := ends.Error(); err != nil {
		return err
	}
	var remaining int64
	ends.Each(func(end kadm.ListedOffset) { remaining += end.Offset })

	for remaining > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, r := range p.Records {
				take(r)
				r.Recycle()
			}
			remaining -= int64(len(p.Records))
		})
	}
	finish()
	return nil
}

// franzPools gives kgo every pool it can use.
type franzPools struct {
	records freeList[kgo.Record]
	bytes   freeList[byte]
}

var (
	_ kgo.PoolRecords         = (*franzPools)(nil)
	_ kgo.PoolDecompressBytes = (*franzPools)(nil)
)

func (p *franzPools) GetRecords(n int) []kgo.Record { return p.records.get(n) }
func (p *franzPools) PutRecords(rs []kgo.Record)    { p.records.put(rs) }
func (p *franzPools) PutDecompressBytes(b []byte)   { p.bytes.put(b) }

func (p *franzPools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	// The slack lets zstd use its faster copying, which may overshoot.
	return p.bytes.get(producerBatchBytes + 64)
}

// A freeList, unlike a sync.Pool, survives garbage collections and boxes nothing.
type freeList[T any] struct {
	mu   sync.Mutex
	free [][]T
}

func (l *freeList[T]) get(capacity int) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.free) - 1; last >= 0 {
		s := l.free[last]
		l.free = l.free[:last]
		if cap(s) >= capacity {
			return s
		}
	}
	return make([]T, 0, capacity)
}

func (l *freeList[T]) put(s []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = append(l.free, s[:0])
}
