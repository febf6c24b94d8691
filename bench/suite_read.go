package main

import (
	"context"
	"fmt"
)

var readContestants = []contestant{karrowDefaults, karrowReusing, franz, kafkaGo, limit}

var readSuite = suite{name: "read", about: "Reading into Arrow", contestants: readContestants, run: runRead}

var (
	smallValues = topic{Name: "bench-100b", Partitions: 4, PerPartition: 750_000, ValueBytes: 100}
	zstdValues  = topic{Name: "bench-zstd", Partitions: 4, PerPartition: 500_000, ValueBytes: 100, Zstd: true}
	largeValues = topic{Name: "bench-1kb", Partitions: 4, PerPartition: 150_000, ValueBytes: 1000}
)

// A readCase is a topic and the CPU ratios that karrow aims for on it.
type readCase struct {
	title                               string
	topic                               topic
	belowKafkaGo, belowFranz, overLimit float64
}

var readCases = []readCase{
	{title: "100-byte values", topic: smallValues, belowKafkaGo: 8, belowFranz: 3, overLimit: 1.8},
	{title: "100-byte values, zstd", topic: zstdValues, belowKafkaGo: 5, belowFranz: 2, overLimit: 1.3},
	{title: "1 KB values", topic: largeValues, belowKafkaGo: 3, belowFranz: 1.5, overLimit: 1.6},
}

const (
	allocationsTarget = 0.01
	defaultsTarget    = 1.4
)

func runRead(ctx context.Context, l *lab) error {
	targets := table{{karrowReusing.name, "less CPU than kafka-go", "less CPU than franz-go", "CPU against the limit", "allocations a record", "the defaults' CPU"}}
	for _, c := range readCases {
		t := l.scaled(c.topic)
		if err := l.fill(ctx, t); err != nil {
			return err
		}
		s, err := l.contest(ctx, job{Topic: t}, l.rounds, readContestants)
		if err != nil {
			return err
		}
		s.table(fmt.Sprintf("%s, %d records", c.title, t.records()), readContestants).print()
		l.chart.add("Kafka to Arrow, "+c.title, s, namesOf(readContestants, func(c contestant) string { return c.name }))

		ours := s[karrowReusing.name]
		allocations := ours.allocationsPerRow()
		targets.add(c.title,
			atLeast(ratio(s[kafkaGo.name].CPU, ours.CPU), c.belowKafkaGo),
			atLeast(ratio(s[franz.name].CPU, ours.CPU), c.belowFranz),
			atMost(ratio(ours.CPU, s[limit.name].CPU), c.overLimit),
			judged(fmt.Sprintf("%.4f", allocations), fmt.Sprint("under ", allocationsTarget), allocations < allocationsTarget),
			atMost(ratio(s[karrowDefaults.name].CPU, ours.CPU), defaultsTarget))
	}
	targets.print()
	return nil
}
