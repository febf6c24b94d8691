//go:build unix

package soak_test

import (
	"cmp"
	"context"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const (
	patience = 5 * time.Minute
	// eventsPerKill keeps a slow machine from killing jobs that have nothing to do.
	eventsPerKill = 100
	// Each of these happens once in so many kills.
	brokerFailsEvery, leadersChangeEvery, upkeepEvery = 100, 30, 40
)

// soak is one run.
type soak struct {
	*testbroker.OwnBroker
	t                *testing.T
	random           *mathrand.Rand
	dir, ice         string
	jobs             []*job
	scan             *scan
	expired, brokers int64
}

func TestSoak(t *testing.T) {
	kills, _ := strconv.Atoi(os.Getenv("KARROW_SOAK_KILLS"))
	seed, _ := strconv.ParseUint(os.Getenv("KARROW_SOAK_SEED"), 10, 64)
	if kills == 0 {
		t.Skip("run make soak")
	}
	s := &soak{t: t, random: mathrand.New(mathrand.NewPCG(seed, 99)), dir: t.TempDir()}
	karrow := build(t, "../../../cmd/karrow")
	s.ice = build(t, "../cmd/karrow-iceberg")
	s.OwnBroker = testbroker.Own(t, realkafka.Config{Nodes: 3, SeparateController: true, HeapMiB: 384, Properties: map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "transaction.state.log.min.isr": "2", "auto.leader.rebalance.enable": "false",
	}})
	s.CreateTopic(events, partitions)
	s.CreateTopic(state, partitions, "cleanup.policy=compact", "segment.ms=2000", "min.cleanable.dirty.ratio=0.01")
	s.scan = newScan(s.Broker)
	s.startJobs(karrow)

	ctx, stop := context.WithCancel(t.Context())
	var producers sync.WaitGroup
	defer producers.Wait()
	defer stop()
	for producer := range 2 {
		producers.Go(func() { produce(ctx, t, s.Addrs(), producer, seed) })
	}
	for kill := 1; kill <= kills; kill++ {
		require.Eventually(t, func() bool {
			s.scan.poll(ctx)
			return len(s.scan.events) >= kill*eventsPerKill
		}, patience, time.Millisecond, "the traffic has stopped")
		<-time.After(time.Duration(s.random.IntN(700)) * time.Millisecond)
		victim := s.jobs[s.random.IntN(len(s.jobs))]
		victim.kill(t)
		victim.start(t)
		s.disturb(kill)
	}
	stop()
	producers.Wait()
	s.check(kills)
}

func (s *soak) startJobs(karrow string) {
	brokers := strings.Join(s.Addrs(), ",")
	add := func(name, program, command, topic, where, flags string) {
		place := slices.Concat([]string{"-b", brokers}, strings.Fields(strings.ReplaceAll(where, "DIR", s.dir)))
		usual := []string{"-t", topic, "--value", "json", "--flatten", "--on-bad-record", "rescue", "--follow"}
		j := &job{
			name: name, output: filepath.Join(s.dir, name), status: slices.Concat([]string{program, "status"}, place),
			line: slices.Concat([]string{program, command}, place, usual, strings.Fields(strings.ReplaceAll(flags, "DIR", s.dir))),
		}
		j.start(s.t)
		s.jobs = append(s.jobs, j)
	}
	add("stream", karrow, "read", events, "--checkpoint DIR/checkpoint", "--on-type-change widen --trigger 200ms")
	for _, member := range []string{"member1", "member2"} { // A static member gets its partitions back at once.
		add(member, karrow, "read", events, "-G soak", "--from earliest --trigger 200ms -X group.instance.id="+member)
	}
	add("export", karrow, "export", events, "--to DIR/lake", "--trigger 300ms --partition-by date --keep-commits 10")
	add("appends", s.ice, "export", events, "--to DIR/tables --table soak.events", "--trigger 500ms")
	add("upserts", s.ice, "export", state, "--to DIR/tables --table soak.state", "--trigger 500ms --upsert --index-dir DIR/index")
}

func (s *soak) disturb(kill int) {
	ctx, node := s.t.Context(), s.random.IntN(3)
	switch kill % brokerFailsEvery {
	case brokerFailsEvery / 4:
		s.Cluster.Kill(node)
		s.brokers++
	case brokerFailsEvery / 2:
		for node := range 3 {
			if !s.Cluster.Running(node) {
				require.NoError(s.t, s.Cluster.Restart(ctx, node))
			}
		}
	}
	if kill%leadersChangeEvery == 0 {
		_, _ = s.Admin().ElectLeaders(ctx, kadm.ElectPreferredReplica, nil) // It may find nothing to do.
	}
	if kill%upkeepEvery == 0 {
		output, err := exec.CommandContext(ctx, s.ice, "maintain", "--to", filepath.Join(s.dir, "tables"), "--table", "soak.{topic}", "--grace=0").CombinedOutput()
		require.NoError(s.t, err, "%s", output)
		s.expire()
	}
}

// expire has retention come as close behind the slowest job as it can without loss.
func (s *soak) expire() {
	safe := maps.Clone(s.scan.next[events])
	for _, j := range s.jobs[:len(s.jobs)-1] {
		standings := j.standings(s.t)
		if len(standings) < partitions {
			return
		}
		for _, at := range standings {
			require.Zero(s.t, at.Lost, j.name)
			safe[at.Partition] = min(safe[at.Partition], at.Position)
		}
	}
	offsets := kadm.Offsets{}
	for partition, offset := range safe {
		offsets.Add(kadm.Offset{Topic: events, Partition: partition, At: offset})
	}
	if deleted, err := s.Admin().DeleteRecords(s.t.Context(), offsets); err == nil && deleted.Error() == nil {
		s.expired++
	}
}

func (s *soak) check(kills int) {
	t := s.t
	require.Eventually(t, func() bool {
		s.scan.poll(t.Context())
		ends, err := s.Admin().ListEndOffsets(t.Context(), events, state)
		isRead := err == nil && ends.Error() == nil
		ends.Each(func(end kadm.ListedOffset) { isRead = isRead && s.scan.next[end.Topic][end.Partition] == end.Offset })
		return isRead
	}, patience, 100*time.Millisecond, "the scan never ended")
	for _, j := range s.jobs {
		assert.Eventually(t, func() bool {
			standings := j.standings(t)
			return len(standings) == partitions && !slices.ContainsFunc(standings, func(at standing) bool { return at.Lag > 0 })
		}, patience, time.Second, "%s never caught up", j.name)
	}
	for _, j := range s.jobs {
		j.kill(t)
	}

	inOrder := func(rows []row) []row {
		return slices.SortedFunc(slices.Values(rows), func(a, b row) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
		})
	}
	same := func(name string, want, got []row) {
		assert.True(t, slices.Equal(inOrder(want), inOrder(got)), "%s has %d rows, and the scan %d", name, len(got), len(want))
	}
	require.NotEmpty(t, s.scan.events)
	streamed, shared := rowsWrittenBy(t, s.jobs[0]), rowsWrittenBy(t, s.jobs[1:3]...)
	same("the stream", s.scan.events, slices.Compact(inOrder(streamed)))
	same("the group", s.scan.events, slices.Compact(inOrder(shared)))
	same("the export", s.scan.events, rowsOfExport(t, filepath.Join(s.dir, "lake")))
	same("the table of appends", s.scan.events, rowsOfIceberg(t, filepath.Join(s.dir, "tables"), events))
	same("the table of upserts", slices.Collect(maps.Values(s.scan.latest)), rowsOfIceberg(t, filepath.Join(s.dir, "tables"), state))
	t.Logf("%d kills, %d of brokers, %d rounds of retention; %d events, %d keys; the stream repeated %d, and the group %d",
		kills, s.brokers, s.expired, len(s.scan.events), len(s.scan.latest), len(streamed)-len(s.scan.events), len(shared)-len(s.scan.events))
}
