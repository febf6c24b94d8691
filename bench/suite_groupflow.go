package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

var flowSuite = suite{name: "flow", about: "Partitions that stay during a rebalance", run: runFlow}

// flowGroup is services with the default timers, so a rebalance lasts until each has sent a heartbeat.
type flowGroup struct {
	topic    topic
	services []*service
}

func runFlow(ctx context.Context, l *lab) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	g, id := flowGroup{topic: topic{Name: "bench-flow", Partitions: groupPartitions, PerPartition: 1, ValueBytes: 100}}, newGroupID()
	if err := l.fill(ctx, g.topic); err != nil {
		return err
	}
	stopLoad, err := startLoad(ctx, l.brokers, g.topic)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, stopLoad())
		for _, s := range g.services {
			err = errors.Join(err, s.stop())
		}
	}()

	join := func() error {
		options := batch.StreamOptions{Group: &group.Config{ID: id}}
		s, err := startService(ctx, fail, l.brokers, offsetrange.Topics(g.topic.Name), options, func(mb *batch.MicroBatch) error {
			for mb.Next() { // reading is all its work
			}
			return mb.Err()
		})
		if err == nil {
			g.services = append(g.services, s)
		}
		return err
	}
	leave := func() error {
		leaver := g.services[0] // the leader
		g.services = g.services[1:]
		return leaver.stop()
	}
	rest := func() error { time.Sleep(2 * time.Second); return nil }
	for _, prepare := range []func() error{join, rest} {
		if _, err := g.observe(ctx, prepare); err != nil {
			return err
		}
	}

	results := table{{"event", "lasted, ms", "partitions that stayed", "their micro-batches meanwhile, fewest", "their longest silence, ms"}}
	for _, event := range []struct {
		name string
		do   func() error
	}{{"none", rest}, {"a second joins", join}, {"a third joins", join}, {"a fourth joins", join}, {"the leader leaves", leave}, {"none", rest}} {
		f, err := g.observe(ctx, event.do)
		if err != nil {
			return err
		}
		results.add(event.name, fmt.Sprint(f.lasted.Milliseconds()), fmt.Sprint(f.stayed), fmt.Sprint(f.fewest), fmt.Sprint(f.silence.Milliseconds()))
	}
	results.print()
	return nil
}

type flow struct {
	lasted, silence time.Duration
	stayed, fewest  int
}

// observe follows an event until the services have even shares again.
func (g *flowGroup) observe(ctx context.Context, event func() error) (f flow, err error) {
	start := time.Now()
	if err := event(); err != nil {
		return f, err
	}
	if err := awaitThat(ctx, "balance", func() bool {
		return !slices.ContainsFunc(g.services, func(s *service) bool { return s.owned() != groupPartitions/len(g.services) })
	}); err != nil {
		return f, err
	}
	end := time.Now()
	f.lasted = end.Sub(start)
	for _, s := range g.services {
		for _, tp := range s.ownedSince(start) {
			// A silence that began before the end counts in full.
			var times []time.Time
			if err := awaitThat(ctx, "a micro-batch", func() bool {
				times = s.servedAt(tp)
				return len(times) > 0 && times[len(times)-1].After(end)
			}); err != nil {
				return f, err
			}
			first, _ := slices.BinarySearchFunc(times, start, time.Time.Compare)
			last, _ := slices.BinarySearchFunc(times, end, time.Time.Compare)
			if f.stayed++; f.stayed == 1 || last-first < f.fewest {
				f.fewest = last - first
			}
			for i := max(first, 1); i <= last; i++ {
				f.silence = max(f.silence, times[i].Sub(times[i-1]))
			}
		}
	}
	return f, nil
}
