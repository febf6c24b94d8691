package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

const (
	groupPartitions = 12
	loadTick        = 5 * time.Millisecond
	groupPatience   = 90 * time.Second
)

func newGroupID() string { return "bench-" + rand.Text() }

// startLoad sends a record to each partition at each tick. Stopping it waits for the acknowledgements.
func startLoad(ctx context.Context, brokers []string, t topic) (stop func() error, err error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(100*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	failure, events, stopped := kgo.AbortingFirstErrPromise(client), newEventSource(t.ValueBytes), make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for tick := time.Tick(loadTick); ; {
			select {
			case <-stopped:
				return
			case <-tick:
			}
			for partition := range t.Partitions {
				key, value := events.next()
				client.Produce(ctx, &kgo.Record{Topic: t.Name, Partition: partition, Key: key, Value: value}, failure.Promise())
			}
		}
	})
	return sync.OnceValue(func() error {
		defer client.Close()
		close(stopped)
		sending.Wait()
		return failure.Err()
	}), nil
}

func awaitThat(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, groupPatience)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// A service is a group member in this process, with connections of its own.
type service struct {
	stop func() error

	mu sync.Mutex
	// served is when each partition's micro-batches had been read.
	served     map[offsetrange.TopicPartition][]time.Time
	assignedAt map[offsetrange.TopicPartition]time.Time
}

// startService shows each micro-batch to read, and commits it. A failure cancels ctx through fail.
func startService(
	ctx context.Context, fail context.CancelCauseFunc, brokers []string, topics offsetrange.Selection,
	options batch.StreamOptions, read func(*batch.MicroBatch) error,
) (*service, error) {
	source, err := batch.Open(cluster.Config{Brokers: brokers})
	if err != nil {
		return nil, err
	}
	s := &service{served: map[offsetrange.TopicPartition][]time.Time{}, assignedAt: map[offsetrange.TopicPartition]time.Time{}}
	options.Group.OnAssigned = s.forEach(func(tp offsetrange.TopicPartition) { s.assignedAt[tp] = time.Now() })
	options.Group.OnRevoked = s.forEach(func(tp offsetrange.TopicPartition) { delete(s.assignedAt, tp) })
	query := batch.Query{Topics: topics, Options: reader.Options{ReuseBuffers: true}}
	query.Convert.Columns = []string{"key"}
	stream, err := source.Stream(ctx, query, options)
	if err != nil {
		source.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		err := s.serve(ctx, stream, read)
		if errors.Is(err, context.Canceled) {
			err = nil
		} else {
			fail(err)
		}
		stream.Close()
		source.Close()
		ended <- err
	}()
	s.stop = sync.OnceValue(func() error { cancel(); return <-ended })
	return s, nil
}

func (s *service) serve(ctx context.Context, stream *batch.Stream, read func(*batch.MicroBatch) error) error {
	for mb, err := range stream.All(ctx) {
		if err == nil {
			err = read(mb)
		}
		if err != nil {
			return err
		}
		s.mu.Lock()
		for _, r := range mb.Ranges {
			s.served[r.TopicPartition] = append(s.served[r.TopicPartition], time.Now())
		}
		s.mu.Unlock()
		if err := mb.Commit(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) forEach(note func(offsetrange.TopicPartition)) func(context.Context, []offsetrange.TopicPartition) {
	return func(_ context.Context, partitions []offsetrange.TopicPartition) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, tp := range partitions {
			note(tp)
		}
	}
}

func (s *service) ownedSince(start time.Time) (partitions []offsetrange.TopicPartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tp, at := range s.assignedAt {
		if at.Before(start) {
			partitions = append(partitions, tp)
		}
	}
	return partitions
}

func (s *service) servedAt(tp offsetrange.TopicPartition) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.served[tp])
}

func (s *service) owned() int { return len(s.ownedSince(time.Now())) }
