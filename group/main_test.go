package group_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	quick    = 20 * time.Millisecond
)

type partitions = []offsetrange.TopicPartition

// club is a group on a topic of its own.
type club struct {
	*testbroker.Broker
	t         *testing.T
	id, topic string
}

func newClub(t *testing.T, count int32) club { return clubOn(t, testbroker.New(t), count) }

func fakeClub(t *testing.T, count int32) (club, *kfake.Cluster) {
	fake := testbroker.Fake(t, kfake.NumBrokers(3), kfake.GroupMinSessionTimeout(quick))
	return clubOn(t, fake.Broker, count), fake.Cluster
}

func clubOn(t *testing.T, broker *testbroker.Broker, count int32) club {
	t.Parallel()
	return club{broker, t, testbroker.Name(), broker.Topic(count)}
}

func (c club) partition(number int32) offsetrange.TopicPartition {
	return offsetrange.TopicPartition{Topic: c.topic, Partition: number}
}

// member records its callbacks and its log.
type member struct {
	*group.Member
	group.Assignment
	assigned, revoked, lost partitions
	log                     *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) messages(prefix string) (found []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(l.text.String()) {
		if _, rest, ok := strings.Cut(line, `level=DEBUG msg="`+prefix); ok {
			message, _, _ := strings.Cut(rest, `"`)
			found = append(found, message)
		}
	}
	return found
}

func (c club) tryJoin(connection cluster.Config, config group.Config) (*member, error) {
	m := &member{log: &logBuffer{}}
	connection.Logger = slog.New(slog.NewTextHandler(m.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	pool, err := consumerpool.Open(connection, consumerpool.Config{})
	require.NoError(c.t, err)
	c.t.Cleanup(pool.Close)

	recording := func(list *partitions, also func(context.Context, partitions)) func(context.Context, partitions) {
		return func(ctx context.Context, some partitions) {
			if *list = append(*list, some...); also != nil {
				also(ctx, some)
			}
		}
	}
	config.ID, config.HeartbeatInterval = c.id, cmp.Or(config.HeartbeatInterval, quick)
	config.OnAssigned = recording(&m.assigned, config.OnAssigned)
	config.OnRevoked = recording(&m.revoked, config.OnRevoked)
	config.OnLost = recording(&m.lost, config.OnLost)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if m.Member, err = group.Join(ctx, pool, offsetrange.Topics(c.topic), config); err == nil {
		c.t.Cleanup(m.Close)
	}
	return m, err
}

func (c club) join(config group.Config) *member {
	c.t.Helper()
	m, err := c.tryJoin(c.Config(), config)
	require.NoError(c.t, err)
	return m
}

// await polls the members until the condition holds. No partition may ever have two owners.
func (c club) await(condition func() bool, members ...*member) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		var owned partitions
		for _, m := range members {
			var err error
			m.Assignment, err = m.Poll(c.t.Context())
			require.NoError(c.t, err)
			for _, tp := range m.Owned {
				require.NotContains(c.t, owned, tp)
			}
			owned = append(owned, m.Owned...)
		}
		if condition() {
			return
		}
		require.True(c.t, time.Now().Before(deadline), "the condition did not come true")
	}
}

// share waits until the members have settled on even shares of count partitions.
func (c club) share(count int, members ...*member) {
	c.t.Helper()
	c.await(func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return !m.Settled || len(m.Owned) != count/len(members) })
	}, members...)
}

// awaitHeartbeats does not poll.
func (c club) awaitHeartbeats(m *member, count int64) {
	c.t.Helper()
	goal := m.Stats().Heartbeats + count
	c.await(func() bool { return m.Stats().Heartbeats >= goal })
}

func at(tp offsetrange.TopicPartition, offset int64) offsetrange.Positions {
	return offsetrange.Positions{tp: {Offset: offset}}
}
