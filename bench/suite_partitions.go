package main

import (
	"context"
	"fmt"
)

var partitionsContestants = []contestant{karrowReusing, karrowDefaults, franz}

var partitionsSuite = suite{name: "partitions", about: "Many small partitions", contestants: partitionsContestants, run: runPartitions}

const connectionsTarget = 8

func runPartitions(ctx context.Context, l *lab) error {
	t := topic{Name: "bench-partitions", Partitions: 1000, PerPartition: 10, ValueBytes: 100}
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	// A run takes milliseconds, so it needs more rounds for a steady median.
	s, err := l.contest(ctx, job{Topic: t}, 5*l.rounds, partitionsContestants)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%d partitions of %d records", t.Partitions, t.PerPartition)
	s.table(title, partitionsContestants).print()

	ours := s[karrowReusing.name]
	table{
		{karrowReusing.name, "wall time against franz-go", "connections a broker"},
		{
			title,
			atMost(ratio(ours.Wall, s[franz.name].Wall), 1),
			judged(fmt.Sprint(ours.Connections), fmt.Sprint("at most ", connectionsTarget), ours.Connections <= connectionsTarget),
		},
	}.print()
	return nil
}
