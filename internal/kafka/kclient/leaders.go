package kclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// target is a partition as its leader is asked about it.
type target struct {
	offsetrange.TopicPartition
	topicID offsetrange.TopicID
	epoch   offsetrange.Epoch
}

// askLeaders puts one question to the leaders of all the partitions at once,
// and again after failures. Partitions that do not exist get no answer.
func askLeaders[Answer any](
	ctx context.Context, c *Client, partitions []offsetrange.TopicPartition,
	ask func(context.Context, *broker, []target) (map[offsetrange.TopicPartition]Answer, error),
) (map[offsetrange.TopicPartition]Answer, error) {
	return askKnownLeaders(ctx, c, Metadata{}, partitions, ask)
}

// askKnownLeaders is askLeaders for a caller that may just have received
// metadata, which then serves the first try.
func askKnownLeaders[Answer any](
	ctx context.Context, c *Client, fresh Metadata, partitions []offsetrange.TopicPartition,
	ask func(context.Context, *broker, []target) (map[offsetrange.TopicPartition]Answer, error),
) (map[offsetrange.TopicPartition]Answer, error) {
	answers := make(map[offsetrange.TopicPartition]Answer, len(partitions))
	if len(partitions) == 0 {
		return answers, nil
	}
	partitions = slices.Compact(slices.SortedFunc(slices.Values(partitions), offsetrange.TopicPartition.Compare))
	var metadata Metadata
	err := c.confirm(ctx, func() (someAbsent bool, err error) {
		_, err = retry(ctx, c, func() (_ struct{}, err error) {
			metadata, fresh = fresh, Metadata{}
			if metadata.Topics == nil {
				metadata, err = c.metadataOnce(ctx, topicNames(partitions))
			}
			if err == nil {
				err = askOnce(ctx, c, metadata, partitions, ask, answers)
			}
			partitions = slices.DeleteFunc(partitions, func(tp offsetrange.TopicPartition) bool {
				_, answered := answers[tp]
				return answered
			})
			return struct{}{}, err
		})
		return slices.ContainsFunc(partitions, metadata.denies), err
	})
	if err == nil {
		c.forget(c.vanished(topicNames(partitions), metadata))
	}
	return answers, err
}

// askOnce adds to answers what the leaders say of the partitions that exist.
func askOnce[Answer any](
	ctx context.Context, c *Client, metadata Metadata, partitions []offsetrange.TopicPartition,
	ask func(context.Context, *broker, []target) (map[offsetrange.TopicPartition]Answer, error),
	answers map[offsetrange.TopicPartition]Answer,
) error {
	var failures []error
	byLeader := map[string][]target{}
	for _, tp := range partitions {
		leader, err := metadata.Leader(tp)
		if err == nil {
			byLeader[leader.Addr] = append(byLeader[leader.Addr], target{tp, metadata.Topics[tp.Topic].ID, leader.Epoch})
		} else if !metadata.denies(tp) {
			failures = append(failures, err)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for addr, targets := range byLeader {
		asking.Go(func() {
			var some map[offsetrange.TopicPartition]Answer
			err := c.whileLeading(ctx, addr, 0, func() []target { return targets }, func(ctx context.Context) (err error) {
				some, err = ask(ctx, c.broker(addr), slices.Clone(targets))
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(answers, some)
			failures = append(failures, err)
		})
	}
	asking.Wait()
	return worst(failures...)
}

// worst picks the first error that is final, or else the first.
func worst(failures ...error) (picked error) {
	for _, err := range failures {
		if err != nil && (picked == nil || cluster.Retriable(picked) && !cluster.Retriable(err)) {
			picked = err
		}
	}
	return picked
}

// topicNames lists the topics of sorted partitions.
func topicNames(partitions []offsetrange.TopicPartition) []string {
	names := make([]string, len(partitions))
	for i, tp := range partitions {
		names[i] = tp.Topic
	}
	return slices.Compact(names)
}

// replies collects a response's answers by partition.
type replies[Answer any] struct {
	answers map[offsetrange.TopicPartition]Answer
	errs    map[offsetrange.TopicPartition]error
}

func newReplies[Answer any]() replies[Answer] {
	return replies[Answer]{map[offsetrange.TopicPartition]Answer{}, map[offsetrange.TopicPartition]error{}}
}

func (r replies[Answer]) add(topic string, partition int32, code int16, answer Answer) {
	tp := offsetrange.TopicPartition{Topic: topic, Partition: partition}
	if code != 0 {
		r.errs[tp] = cluster.ErrorCode(code)
	} else {
		r.answers[tp] = answer
	}
}

// of gives one partition's answer. Leaving a partition out is a passing error.
func (r replies[Answer]) of(tp offsetrange.TopicPartition) (Answer, error) {
	answer, ok := r.answers[tp]
	if ok {
		return answer, nil
	}
	return answer, cmp.Or(r.errs[tp], error(cluster.LeaderNotAvailable))
}

// covering returns the answers, with an error unless every target has one.
func (r replies[Answer]) covering(targets []target) (answers map[offsetrange.TopicPartition]Answer, failure error) {
	for _, t := range targets {
		if _, err := r.of(t.TopicPartition); err != nil {
			failure = worst(failure, fmt.Errorf("%v: %w", t.TopicPartition, err))
		}
	}
	return r.answers, failure
}
