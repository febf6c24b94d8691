package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
)

var karrowMember = contestant{name: "karrow, group member", countsOnly: true, run: runMember}

var churnSuite = suite{name: "churn", about: "Members that join, leave, die and stall", contestants: []contestant{karrowMember}, run: runChurn}

const (
	churnEvents  = 50
	churnSession = 1500 * time.Millisecond
	// churnWork passes between a micro-batch's output and its commit, so that most signals fall there.
	churnWork = 20 * time.Millisecond
)

const (
	joins     = "join"
	leaves    = "clean leave"
	dies      = "SIGKILL"
	stalls    = "SIGSTOP"
	restarted = "coordinator restart"
)

// A memberNote is a micro-batch's offsets by partition, or else says that the last was committed.
type memberNote struct {
	Offsets   map[int32][]int64 `json:",omitempty"`
	Committed bool              `json:",omitempty"`
}

func runMember(ctx context.Context, j job, m *meter) error {
	config := group.Config{ID: j.Topic.Name, SessionTimeout: churnSession, HeartbeatInterval: 100 * time.Millisecond}
	notes := json.NewEncoder(os.Stdout)
	return withStream(ctx, j, m, batch.StreamOptions{Group: &config}, func(_ *batch.Source, stream *batch.Stream) error {
		for mb, err := range stream.All(ctx) {
			offsets := map[int32][]int64{}
			for err == nil && mb.Next() {
				partition := mb.Record().Column(3).(*array.Int32).Value(0)
				offsets[partition] = append(offsets[partition], mb.Record().Column(4).(*array.Int64).Int64Values()...)
			}
			if ctx.Err() != nil {
				break
			} else if err != nil {
				return err
			}
			if err := notes.Encode(memberNote{Offsets: offsets}); err != nil {
				return err
			}
			time.Sleep(churnWork)
			if err = mb.Commit(context.WithoutCancel(ctx)); err == nil {
				err = notes.Encode(memberNote{Committed: true})
			}
			if _, lost := errors.AsType[*group.LostError](err); err != nil && !lost {
				return err
			}
		}
		return nil
	})
}

// churn is the group of processes, and what they have put out.
type churn struct {
	lab     *lab
	topic   topic
	fail    context.CancelCauseFunc
	members []*memberProcess

	mu    sync.Mutex
	event string
	// output and committed count the micro-batches that had each offset.
	output, committed [groupPartitions][]int
	tallies           map[string]*churnTally
}

type churnTally struct{ events, uncommitted, repeats int }

type memberProcess struct {
	*exec.Cmd
	ended chan struct{}
	// These are under the churn's lock.
	commits int
	doomed  bool
}

func runChurn(ctx context.Context, l *lab) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	own := &lab{settings: l.settings}
	log.Print("starting a broker that may be restarted")
	if own.kafka, err = realkafka.Start(ctx, realkafka.Config{QuickJIT: true, Properties: map[string]string{
		"group.min.session.timeout.ms": fmt.Sprint(churnSession.Milliseconds()),
	}}); err != nil {
		return err
	}
	own.brokers = own.kafka.Addrs()
	if own.admin, err = kadm.NewOptClient(kgo.SeedBrokers(own.brokers...)); err != nil {
		return errors.Join(err, own.kafka.Close())
	}
	defer func() { err = errors.Join(err, own.close()) }()

	c := &churn{lab: own, topic: topic{Name: "bench-churn", Partitions: groupPartitions, ValueBytes: 100}, fail: fail, tallies: map[string]*churnTally{}}
	if err := own.fill(ctx, c.topic); err != nil {
		return err
	}
	stopLoad, err := startLoad(ctx, own.brokers, c.topic)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(7, 8))
	for number := 0; number <= churnEvents && err == nil; number++ {
		event := []string{leaves, dies, stalls, joins}[random.IntN(4)]
		switch {
		case number == churnEvents/2:
			event = restarted
		case len(c.members) < 2:
			event = joins
		case len(c.members) == 4 && event == joins:
			event = leaves
		}
		if number%10 == 0 {
			log.Printf("event %d of %d", number, churnEvents)
		}
		if err = c.cause(ctx, event, random); err != nil {
			err = fmt.Errorf("event %d, %s: %w", number, event, err)
			fail(err)
		}
	}
	if err := cmp.Or(err, stopLoad()); err != nil {
		return err
	}
	return c.judge(ctx)
}

// cause makes one event happen, and waits until the group has got over it.
func (c *churn) cause(ctx context.Context, event string, random *rand.Rand) (err error) {
	c.mu.Lock()
	c.event, c.tallies[event] = event, cmp.Or(c.tallies[event], &churnTally{})
	c.tallies[event].events++
	c.mu.Unlock()
	time.Sleep(time.Duration(random.Int64N(int64(churnWork))))
	switch event {
	case joins:
		err = c.start(ctx)
	case restarted:
		err = c.lab.kafka.Restart(ctx, 0)
	case leaves:
		err = c.end(random.IntN(len(c.members)), syscall.SIGTERM)
	case dies:
		err = c.end(random.IntN(len(c.members)), syscall.SIGKILL)
	case stalls:
		i := random.IntN(len(c.members))
		sleeper := c.members[i]
		c.members = slices.Delete(c.members, i, i+1)
		err = errors.Join(sleeper.Process.Signal(syscall.SIGSTOP), c.settle(ctx), sleeper.Process.Signal(syscall.SIGCONT))
		c.members = append(c.members, sleeper)
	}
	if err != nil {
		return err
	}
	return c.settle(ctx)
}

func (c *churn) start(ctx context.Context) error {
	child, err := childProcess(ctx, job{Contestant: karrowMember.name, Brokers: c.lab.brokers, Topic: c.topic})
	if err != nil {
		return err
	}
	stdout, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	m := &memberProcess{Cmd: child, ended: make(chan struct{})}
	c.members = append(c.members, m)
	go func() {
		defer close(m.ended)
		c.listen(m, json.NewDecoder(stdout))
		err := m.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		if !m.doomed || m.ProcessState.ExitCode() > 0 {
			c.fail(errors.Join(errors.New("a member failed"), err))
		}
	}()
	return nil
}

func (c *churn) listen(m *memberProcess, notes *json.Decoder) {
	var open map[int32][]int64
	for more := true; more; {
		var note memberNote
		more = notes.Decode(&note) == nil
		c.mu.Lock()
		if note.Committed {
			m.commits++
			countOffsets(&c.committed, open)
		} else if open != nil {
			c.tallies[c.event].uncommitted++
		}
		open = note.Offsets
		c.tallies[c.event].repeats += countOffsets(&c.output, open)
		c.mu.Unlock()
	}
}

func countOffsets(counts *[groupPartitions][]int, offsets map[int32][]int64) (repeats int) {
	for partition, some := range offsets {
		for _, offset := range some {
			for int64(len(counts[partition])) <= offset {
				counts[partition] = append(counts[partition], 0)
			}
			if counts[partition][offset]++; counts[partition][offset] > 1 {
				repeats++
			}
		}
	}
	return repeats
}

func (c *churn) end(i int, signal syscall.Signal) error {
	m := c.members[i]
	c.members = slices.Delete(c.members, i, i+1)
	c.mu.Lock()
	m.doomed = true
	c.mu.Unlock()
	err := m.Process.Signal(signal)
	<-m.ended
	return err
}

// settle waits until the coordinator shows even shares, and each member has then committed a few times.
func (c *churn) settle(ctx context.Context) error {
	if err := awaitThat(ctx, "balance", func() bool {
		described, _ := c.lab.admin.DescribeGroups(ctx, c.topic.Name) // an error describes no stable group
		g := described[c.topic.Name]
		return g.State == "Stable" && len(g.Members) == len(c.members) && !slices.ContainsFunc(g.Members, func(m kadm.DescribedGroupMember) bool {
			share, ok := m.Assigned.AsConsumer()
			return !ok || len(share.Topics) == 0 || len(share.Topics[0].Partitions) != groupPartitions/len(c.members)
		})
	}); err != nil {
		return err
	}
	c.mu.Lock()
	for _, m := range c.members {
		m.commits = 0
	}
	c.mu.Unlock()
	return awaitThat(ctx, "commits", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !slices.ContainsFunc(c.members, func(m *memberProcess) bool { return m.commits < 3 })
	})
}

func (c *churn) judge(ctx context.Context) error {
	var lag kadm.GroupLag
	if err := awaitThat(ctx, "no lag", func() bool {
		lags, _ := c.lab.admin.Lag(ctx, c.topic.Name) // an error lists no partitions
		lag = lags[c.topic.Name].Lag
		return len(lag[c.topic.Name]) == groupPartitions && !slices.ContainsFunc(lag.Sorted(), func(l kadm.GroupMemberLag) bool { return l.Lag != 0 })
	}); err != nil {
		return err
	}
	for len(c.members) > 0 {
		if err := c.end(0, syscall.SIGTERM); err != nil {
			return err
		}
	}
	var records int64
	var missing, twice int
	for _, partition := range lag.Sorted() {
		output := c.output[partition.Partition]
		records += partition.End.Offset
		missing += int(partition.End.Offset) - len(slices.DeleteFunc(output, func(count int) bool { return count == 0 }))
		twice += len(slices.DeleteFunc(c.committed[partition.Partition], func(count int) bool { return count < 2 }))
	}

	events, clean := table{{"event", "times", "micro-batches put out but not seen committed", "records repeated"}}, true
	for _, event := range []string{joins, leaves, dies, stalls, restarted} {
		t := cmp.Or(c.tallies[event], &churnTally{})
		repeats := fmt.Sprint(t.repeats)
		if event == joins || event == leaves {
			repeats, clean = judged(repeats, "none", t.repeats == 0), clean && t.repeats == 0
		}
		events.add(event, fmt.Sprint(t.events), fmt.Sprint(t.uncommitted), repeats)
	}
	events.print()
	table{
		{"records", "never put out", "in two committed micro-batches"},
		{fmt.Sprint(records), judged(fmt.Sprint(missing), "none", missing == 0), judged(fmt.Sprint(twice), "none", twice == 0)},
	}.print()
	if !clean || missing != 0 || twice != 0 {
		return errors.New("the group lost or repeated records")
	}
	return context.Cause(ctx)
}
