package kclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// GroupOffset is what a group has committed for one partition.
type GroupOffset struct {
	Offset   int64
	Epoch    offsetrange.Epoch
	Metadata string
}

// Commit stores offsets, retrying passing faults for [cluster.Config.RetryTimeout]. After
// an error, some of them may have been stored.
func (c *Coordinator) Commit(ctx context.Context, member GroupMember, offsets map[offsetrange.TopicPartition]GroupOffset) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Generation, request.MemberID, request.InstanceID = c.group, member.Generation, member.ID, member.instance()
	partitions := slices.Collect(maps.Keys(offsets))
	targets := targetsOf(partitions)
	for i, t := range targets {
		if i == 0 || t.Topic != targets[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: t.Topic})
		}
		topic, offset := &request.Topics[len(request.Topics)-1], offsets[t.TopicPartition]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: t.Partition, Offset: offset.Offset, LeaderEpoch: offset.Epoch.Int32(), Metadata: &offset.Metadata,
		})
	}
	return c.retryOffsets(ctx, partitions, func() error {
		return askCoordinator(ctx, c, request, 0, func(response *kmsg.OffsetCommitResponse) error {
			stored := newReplies[struct{}]()
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					stored.add(topic.Topic, p.Partition, p.ErrorCode, struct{}{})
				}
			}
			_, err := stored.covering(targets)
			return err
		})
	})
}

// Offsets looks up what the group has committed. A partition is left out only if
// the coordinator says that it has no offset: every fault is retried for
// [cluster.Config.RetryTimeout], or is an error.
func (c *Coordinator) Offsets(ctx context.Context, partitions []offsetrange.TopicPartition) (offsets map[offsetrange.TopicPartition]GroupOffset, err error) {
	if len(partitions) == 0 {
		return nil, nil // the request would ask for all
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = c.group, true
	targets := targetsOf(partitions)
	for i, t := range targets {
		if i == 0 || t.Topic != targets[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, t.Partition)
	}
	err = c.retryOffsets(ctx, partitions, func() error {
		return askCoordinator(ctx, c, request, 0, func(response *kmsg.OffsetFetchResponse) (err error) {
			if response.ErrorCode != 0 {
				return fmt.Errorf("group %q: %w", c.group, cluster.ErrorCode(response.ErrorCode))
			}
			found := newReplies[GroupOffset]()
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					offset := GroupOffset{Offset: p.Offset, Epoch: offsetrange.EpochOf(p.LeaderEpoch)}
					if p.Metadata != nil {
						offset.Metadata = *p.Metadata
					}
					found.add(topic.Topic, p.Partition, p.ErrorCode, offset)
				}
			}
			offsets, err = found.covering(targets)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(offsets, func(_ offsetrange.TopicPartition, o GroupOffset) bool { return o.Offset < 0 })
	return offsets, nil
}

// retryOffsets takes the coordinator's word that a partition does not exist only if the metadata agrees.
func (c *Coordinator) retryOffsets(ctx context.Context, partitions []offsetrange.TopicPartition, try func() error) error {
	_, err := retry(ctx, c.client, func() (struct{}, error) {
		err := try()
		if !errors.Is(err, cluster.UnknownTopicOrPartition) {
			return struct{}{}, err
		}
		_, lookUpErr := c.client.Select(ctx, offsetrange.Partitions(partitions...))
		if errors.Is(lookUpErr, offsetrange.ErrInvalid) {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, cmp.Or(lookUpErr, err)
	})
	return err
}

func targetsOf(partitions []offsetrange.TopicPartition) (targets []target) {
	for _, tp := range slices.Compact(slices.SortedFunc(slices.Values(partitions), offsetrange.TopicPartition.Compare)) {
		targets = append(targets, target{TopicPartition: tp})
	}
	return targets
}
