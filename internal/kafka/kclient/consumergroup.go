package kclient

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// The calls of KIP-848, in which the coordinator assigns, and a heartbeat also joins and leaves.

// PartitionID is a partition as that protocol names it.
type PartitionID struct {
	TopicID   offsetrange.TopicID
	Partition int32
}

// PartitionIDs is a set.
type PartitionIDs map[PartitionID]bool

func (p PartitionIDs) add(topic offsetrange.TopicID, partitions []int32) {
	for _, partition := range partitions {
		p[PartitionID{topic, partition}] = true
	}
}

// Report is all that a member has to say. It is always sent whole, which makes the
// coordinator answer with the whole assignment, so a lost answer does no harm.
type Report struct {
	// Member has generation 0 to join.
	Member           GroupMember
	RebalanceTimeout time.Duration
	// Assignor is empty for the broker's default.
	Assignor string
	Topics   []string
	Held     PartitionIDs
}

// Granted is the answer to a [Report].
type Granted struct {
	Member            GroupMember
	HeartbeatInterval time.Duration
	// Partitions is nil if they are unchanged.
	Partitions PartitionIDs
}

// ConsumerHeartbeat sends one heartbeat.
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, report Report) (granted Granted, err error) {
	request := c.consumerHeartbeat(report.Member)
	request.RackID, request.ServerAssignor = orNull(c.client.config.Rack), orNull(report.Assignor)
	request.RebalanceTimeoutMillis = int32(report.RebalanceTimeout.Milliseconds())
	// Null would mean "unchanged".
	request.SubscribedTopicNames, request.Topics = append([]string{}, report.Topics...), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	held := map[offsetrange.TopicID][]int32{}
	for p := range report.Held {
		held[p.TopicID] = append(held[p.TopicID], p.Partition)
	}
	for id, partitions := range held {
		slices.Sort(partitions)
		request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: partitions})
	}
	err = askCoordinator(ctx, c, request, 0, func(response *kmsg.ConsumerGroupHeartbeatResponse) error {
		granted = Granted{Member: report.Member, HeartbeatInterval: time.Duration(response.HeartbeatIntervalMillis) * time.Millisecond}
		granted.Member.Generation = response.MemberEpoch
		if id := orEmpty(response.MemberID); id != "" {
			granted.Member.ID = id
		}
		if response.Assignment != nil {
			granted.Partitions = PartitionIDs{}
			for _, topic := range response.Assignment.Topics {
				granted.Partitions.add(topic.TopicID, topic.Partitions)
			}
		}
		return explained(response.ErrorCode, response.ErrorMessage)
	})
	return granted, err
}

// ConsumerLeave tries once to take a member out of the group. A static one keeps its
// partitions for a session, and frees its instance ID for the next process.
func (c *Coordinator) ConsumerLeave(ctx context.Context, member GroupMember) error {
	const forGood, forNow = -1, -2
	member.Generation = forGood
	if member.InstanceID != "" {
		member.Generation = forNow
	}
	return askCoordinator(ctx, c, c.consumerHeartbeat(member), 0, func(response *kmsg.ConsumerGroupHeartbeatResponse) error {
		return explained(response.ErrorCode, response.ErrorMessage)
	})
}

func (c *Coordinator) consumerHeartbeat(member GroupMember) *kmsg.ConsumerGroupHeartbeatRequest {
	request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Group, request.MemberID, request.MemberEpoch, request.InstanceID = c.group, member.ID, member.Generation, member.instance()
	return request
}

// Target gives the partitions that a member is due, or nil while the coordinator has yet to work them out.
func (c *Coordinator) Target(ctx context.Context, memberID string) (target PartitionIDs, err error) {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{c.group}
	err = askCoordinator(ctx, c, request, 0, func(response *kmsg.ConsumerGroupDescribeResponse) error {
		if len(response.Groups) != 1 {
			return fmt.Errorf("%w: it describes %d groups", errMalformed, len(response.Groups))
		}
		group := response.Groups[0]
		for _, member := range group.Members {
			if member.MemberID == memberID && group.AssignmentEpoch >= group.Epoch {
				target = PartitionIDs{}
				for _, topic := range member.TargetAssignment.TopicPartitions {
					target.add(topic.TopicID, topic.Partitions)
				}
			}
		}
		return explained(group.ErrorCode, group.ErrorMessage)
	})
	return target, err
}

// explained is [cluster.ErrorOf] with the broker's own words.
func explained(code int16, message *string) error {
	if code == 0 || orEmpty(message) == "" {
		return cluster.ErrorOf(code)
	}
	return fmt.Errorf("%w The broker says %.300q", cluster.ErrorCode(code), *message)
}
