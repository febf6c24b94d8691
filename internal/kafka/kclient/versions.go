package kclient

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
)

type versionRange struct{ min, max int16 }

// spoken is the versions that we can use of each request. Kafka 0.11 has all the
// minimums, except those of OffsetForLeaderEpoch and KIP-848, which we can do without.
var spoken = map[kmsg.Key]versionRange{
	kmsg.Fetch:                {4, 13},
	kmsg.ListOffsets:          {1, 7},
	kmsg.Metadata:             {4, 12}, // older ones create the topics that they name
	kmsg.OffsetForLeaderEpoch: {2, 4},

	kmsg.FindCoordinator: {0, 3},
	kmsg.JoinGroup:       {1, 9},
	kmsg.SyncGroup:       {0, 5},
	kmsg.Heartbeat:       {0, 4},
	kmsg.LeaveGroup:      {0, 5},
	kmsg.OffsetCommit:    {2, 9},
	kmsg.OffsetFetch:     {1, 7},

	kmsg.ConsumerGroupHeartbeat: {0, 1},
	kmsg.ConsumerGroupDescribe:  {0, 1},
}

// The first versions that have something which we use.
const (
	fetchWithLogStart        = 5
	fetchWithErrorCode       = 7
	fetchWithEarlyAnswer     = 8 // when throttling
	fetchWithLeaderEpoch     = 9
	fetchWithReplicas        = 11
	fetchWithTopicIDs        = 13
	listOffsetsWithIsolation = 2
	metadataWithLeaderEpochs = 7
	metadataWithTopicIDs     = 10
)

// offer is the versions that a broker has of each request.
type offer map[kmsg.Key]versionRange

// newest is the latest version that both sides speak, or -1.
func (o offer) newest(key kmsg.Key) int16 {
	theirs, offered := o[key]
	ours := spoken[key]
	version := min(theirs.max, ours.max)
	if !offered || version < max(theirs.min, ours.min) {
		return -1
	}
	return version
}

// hasEpochs reports whether the broker's leader epochs can be checked, without which they prove nothing.
func (o offer) hasEpochs() bool {
	return o.newest(kmsg.Metadata) >= metadataWithLeaderEpochs && o.newest(kmsg.Fetch) >= fetchWithLeaderEpoch &&
		o.newest(kmsg.OffsetForLeaderEpoch) >= 0
}

// costs lists the guarantees that the offer is too old for.
func (o offer) costs() (costs []string) {
	if !o.hasEpochs() {
		costs = append(costs, "without leader epochs, a truncated log is noticed only while it is shorter than the position")
	}
	if o.newest(kmsg.Metadata) < metadataWithTopicIDs {
		costs = append(costs, "without topic IDs, a re-created topic goes unnoticed once it has grown past the position")
	} else if o.newest(kmsg.Fetch) < fetchWithTopicIDs {
		costs = append(costs, "without fetches by topic ID, a topic that is re-created in the middle of a range goes unnoticed until the next plan")
	}
	if o.newest(kmsg.ListOffsets) < listOffsetsWithIsolation {
		costs = append(costs, "without stable offsets, a read to the latest offset waits for open transactions")
	}
	return costs
}

func (b *broker) offer(ctx context.Context) (offer, error) {
	if known := b.versions.Load(); known != nil {
		return *known, nil
	}
	request, response := kmsg.NewPtrApiVersionsRequest(), kmsg.NewPtrApiVersionsResponse()
	if err := b.lookUp(ctx, request, 0, readInto(response)); err != nil {
		return nil, err
	}
	if err := cluster.ErrorOf(response.ErrorCode); err != nil {
		return nil, fmt.Errorf("broker %s: %w", b.addr, err)
	}
	offered := offer{}
	for _, api := range response.ApiKeys {
		offered[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	b.versions.Store(&offered)
	isUsable := min(offered.newest(kmsg.Metadata), offered.newest(kmsg.Fetch)) >= 0
	if costs := offered.costs(); isUsable && len(costs) > 0 {
		b.client.noticeOnce(ctx, "old-broker", fmt.Sprintf("broker %s has only older requests: %s", b.addr, strings.Join(costs, "; ")))
	}
	if isUsable && b.client.config.Rack != "" && offered.newest(kmsg.Fetch) < fetchWithReplicas {
		b.client.noticeOnce(ctx, "no-follower-fetching", fmt.Sprintf("broker %s is too old for client.rack (Kafka 2.4), so records come from the leaders", b.addr))
	}
	return offered, nil
}

// negotiate picks the newest version of a request that both sides speak.
func (b *broker) negotiate(ctx context.Context, key kmsg.Key) (int16, error) {
	offered, err := b.offer(ctx)
	if err != nil {
		return 0, err
	}
	if version := offered.newest(key); version >= 0 {
		return version, nil
	}
	has := "no version"
	if theirs, ok := offered[key]; ok {
		has = fmt.Sprintf("versions %d to %d", theirs.min, theirs.max)
	}
	release := "0.11"
	if key == kmsg.ConsumerGroupHeartbeat {
		release = "4.0"
	}
	return 0, fmt.Errorf("broker %s offers %s of %s, but karrow needs one of %d to %d (Kafka %s or later): %w",
		b.addr, has, key.Name(), spoken[key].min, spoken[key].max, release, cluster.UnsupportedVersion)
}
