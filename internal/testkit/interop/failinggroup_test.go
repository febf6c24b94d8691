//go:build unix

package interop_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// newGroup has a short session, as that is how long a member waits for a silent coordinator.
func newGroup() *group.Config {
	return &group.Config{
		ID: testbroker.Name(), SessionTimeout: failingSession, HeartbeatInterval: 200 * time.Millisecond, DiscoveryInterval: failingDiscovery,
	}
}

func (c failingCluster) awaitCommitted(t *testing.T, groupID string, tp offsetrange.TopicPartition, offset int64) {
	t.Helper()
	eventually(t, "wait for the group's commit", func(ctx context.Context) error {
		offsets, err := kadm.NewClient(c.control).FetchOffsets(ctx, groupID)
		if at := offsets[tp.Topic][tp.Partition].At; err == nil && at != offset {
			return fmt.Errorf("%v is committed up to %d", tp, at)
		}
		return err
	})
}

// members is the streams of one group.
type members []*follower

func (c failingCluster) startMembers(t *testing.T, query batch.Query, config *group.Config, count int) (started members) {
	t.Helper()
	for range count {
		started = append(started, startStream(t, c.memberSource(t), query, config))
	}
	return started
}

// distinct merges what the members have had, without the repeats that a group allows.
func (m members) distinct() testrows.Set {
	merged := testrows.Set{}
	for _, member := range m {
		member.mu.Lock()
		for tp, records := range member.got {
			merged[tp] = append(merged[tp], records...)
		}
		member.mu.Unlock()
	}
	for tp, records := range merged {
		slices.SortStableFunc(records, func(a, b testbatch.Record) int { return cmp.Compare(a.Offset, b.Offset) })
		merged[tp] = slices.CompactFunc(records, func(a, b testbatch.Record) bool {
			return a.Offset == b.Offset && slices.Equal(a.Value, b.Value)
		})
	}
	return merged
}

// distinctGaps leaves out those that a repeated micro-batch told again.
func (f *follower) distinctGaps() []offsetrange.Gap {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Compact(slices.Clone(f.gaps))
}

func (m members) failure() (err error) {
	for _, member := range m {
		err = cmp.Or(err, member.failure())
	}
	return err
}

// await waits until the group has had as many records as want.
func (m members) await(t *testing.T, want testrows.Set) {
	t.Helper()
	eventually(t, "wait for the group", func(context.Context) error {
		got := m.distinct()
		for tp, records := range want {
			if m.failure() == nil && len(got[tp]) < len(records) {
				return fmt.Errorf("%v has %d of %d records", tp, len(got[tp]), len(records))
			}
		}
		return nil
	})
	require.NoError(t, m.failure())
}

// requireAtLeastOnce demands these records and no others.
func (m members) requireAtLeastOnce(t *testing.T, want testrows.Set) {
	t.Helper()
	m.await(t, want)
	testrows.RequireSet(t, want, m.distinct())
}
