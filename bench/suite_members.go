package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

var membersSuite = suite{name: "members", about: "One export, shared by a group", run: withExportRig(runMembers)}

const (
	sharedPartitions = 16
	// storeDelay is added to each call of the store, as a bucket's round trip would be.
	storeDelay     = 20 * time.Millisecond
	contentionTime = 10 * time.Second
	memberTick     = 50 * time.Millisecond
)

func runMembers(ctx context.Context, r *exportRig) error {
	ctx, cancel := context.WithTimeout(ctx, 2*childTimeout)
	defer cancel()
	work := table{{"members", "CPU of all, ns a record", "commits", "files"}}
	limit := table{{fmt.Sprint("members that commit without a pause, at ", storeDelay, " a call"), "commits a second", "calls a commit", "commits of the least lucky"}}
	for _, members := range []int{1, 2, 4} {
		row, err := r.shareWork(ctx, members)
		if err != nil {
			return err
		}
		work.add(row...)
	}
	work.print()
	for _, members := range []int{1, 2, 4, 8} {
		row, err := r.contend(ctx, members)
		if err != nil {
			return err
		}
		limit.add(row...)
	}
	limit.print()
	return nil
}

func awaitTrue(ctx context.Context, condition func() bool) error {
	for ctx.Err() == nil && !condition() {
		time.Sleep(memberTick)
	}
	return context.Cause(ctx)
}

// awaitMembers waits until each has its share of the partitions.
func (r *exportRig) awaitMembers(ctx context.Context, id string, members int) error {
	return awaitTrue(ctx, func() bool {
		groups, err := r.admin.DescribeGroups(ctx, id)
		g := groups[id]
		return err == nil && g.State == "Stable" && len(g.Members) == members && len(g.AssignedPartitions().Sorted()) == 1 &&
			len(g.AssignedPartitions().Sorted()[0].Partitions) == sharedPartitions
	})
}

// shareWork starts the members before there are records, so that the first cannot do it all.
func (r *exportRig) shareWork(ctx context.Context, members int) (row []string, err error) {
	t := r.scaled(topic{Name: fmt.Sprint("bench-members-", members), Partitions: sharedPartitions, PerPartition: 125_000, ValueBytes: 200})
	empty, to := t, r.newDestination()
	empty.PerPartition = 0
	if err := r.fill(ctx, empty); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id := fmt.Sprint(t.Name, "-", time.Now().UnixNano())
	processes := make([]*victim, members)
	for i := range processes {
		v := &victim{cmd: exec.CommandContext(ctx, r.karrow, r.exportArgs(t, to, "--schema", exportSchema, "--follow", "--trigger", "2s", "-G", id)...)}
		v.cmd.Stderr, processes[i] = &v.stderr, v
		if err := v.cmd.Start(); err != nil {
			return nil, err
		}
	}
	var status export.Status
	isExported := func() bool {
		status, _ = export.Inspect(ctx, export.Dir(to)) // It has no rows before the job has begun.
		return status.Rows >= t.records()
	}
	if err := r.awaitMembers(ctx, id, members); err != nil {
		return nil, err
	}
	if err := produce(ctx, r.brokers, t); err != nil {
		return nil, err
	}
	if err := awaitTrue(ctx, isExported); err != nil {
		return nil, err
	}
	var cpu time.Duration
	for _, v := range processes {
		if _, err := v.end(syscall.SIGTERM); err != nil {
			return nil, err
		}
		cpu += v.cmd.ProcessState.UserTime() + v.cmd.ProcessState.SystemTime()
	}
	_, err = r.requireOnce(ctx, t, to)
	return []string{fmt.Sprint(members), perRow(cpu, t.records()), fmt.Sprint(status.LastCommit), fmt.Sprint(status.Files)}, errors.Join(err, r.dropTopics(ctx))
}

// distantStore is a directory that answers as late as a bucket.
type distantStore struct {
	export.Dir
	calls, commits atomic.Int64
}

func (s *distantStore) call() {
	s.calls.Add(1)
	time.Sleep(storeDelay)
}

func (s *distantStore) Create(ctx context.Context, name string, content *io.SectionReader) error {
	s.call()
	err := s.Dir.Create(ctx, name, content)
	if err == nil && strings.HasPrefix(name, "_karrow/log/") {
		s.commits.Add(1)
	}
	return err
}

func (s *distantStore) Read(ctx context.Context, name string) ([]byte, error) {
	s.call()
	return s.Dir.Read(ctx, name)
}

func (s *distantStore) Copy(ctx context.Context, from, to string) error {
	s.call()
	return s.Dir.Copy(ctx, from, to)
}

func (s *distantStore) Delete(ctx context.Context, name string) error {
	s.call()
	return s.Dir.Delete(ctx, name)
}

// contend finds how many commits the log takes from members that always have one ready.
func (r *exportRig) contend(ctx context.Context, members int) (row []string, err error) {
	t := topic{Name: fmt.Sprint("bench-contention-", members), Partitions: sharedPartitions, ValueBytes: 100}
	if err := r.fill(ctx, t); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	id, to := fmt.Sprint(t.Name, "-", time.Now().UnixNano()), export.Dir(r.newDestination())
	stores := make([]*distantStore, members)
	for i := range stores {
		stores[i] = &distantStore{Dir: to}
		running.Go(func() error { return r.exportEagerly(ctx, t, id, stores[i]) })
	}
	if r.awaitMembers(ctx, id, members) == nil {
		running.Go(func() error { return r.trickle(ctx, t) })
		time.Sleep(idleSettling)
		for _, store := range stores {
			store.calls.Store(0)
			store.commits.Store(0)
		}
		time.Sleep(contentionTime)
	}
	var calls, commits int64
	least := stores[0].commits.Load()
	for _, store := range stores {
		calls, commits, least = calls+store.calls.Load(), commits+store.commits.Load(), min(least, store.commits.Load())
	}
	stop()
	return []string{
		fmt.Sprint(members), fmt.Sprintf("%.1f", float64(commits)/contentionTime.Seconds()), fmt.Sprintf("%.1f", float64(calls)/float64(commits)), fmt.Sprint(least),
	}, running.Wait()
}

func (r *exportRig) exportEagerly(ctx context.Context, t topic, id string, store export.Store) error {
	source, err := batch.Open(cluster.Config{Brokers: r.brokers})
	if err != nil {
		return err
	}
	defer source.Close()
	options := export.Options{
		Follow: true, Interval: time.Millisecond, Group: &group.Config{ID: id, HeartbeatInterval: 10 * memberTick}, OnNotice: func(string) {},
	}
	_, err = export.Run(ctx, source, batch.Query{Topics: offsetrange.Topics(t.Name)}, store, options)
	return err
}

// trickle adds a record to each partition at every tick.
func (r *exportRig) trickle(ctx context.Context, t topic) error {
	producer, err := promptProducer(job{Brokers: r.brokers, Topic: t})
	if err != nil {
		return err
	}
	defer producer.Close()
	for ctx.Err() == nil {
		records := make([]*kgo.Record, t.Partitions)
		for i := range records {
			records[i] = &kgo.Record{Partition: int32(i), Value: make([]byte, t.ValueBytes)}
		}
		if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil && ctx.Err() == nil {
			return err
		}
		time.Sleep(memberTick)
	}
	return nil
}
