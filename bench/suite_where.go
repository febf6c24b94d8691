package main

import (
	"context"
	"fmt"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// conditions begin with none, which is the base. A target is the most CPU as a multiple of the base's; 0 is none.
var conditions = []struct {
	sql    string
	target float64
}{
	{"", 0},
	{"amount >= 0", 1.1},
	{"amount > 500", 1.1},
	{"amount > 100 AND user.country IN ('NO')", 1.1},
	{"lower(url) LIKE '%/cart/%' OR amount * quantity > 1e5 OR tags[1] = 'sale'", 0},
}

var whereSuite = suite{name: "where", about: "What a condition adds to a decoded read", contestants: whereContestants(), run: runWhere}

func whereContestants() (contestants []contestant) {
	for _, condition := range conditions {
		contestants = append(contestants, contestant{name: "where " + condition.sql, countsOnly: true, run: func(ctx context.Context, j job, m *meter) error {
			return readWhere(ctx, j, m, condition.sql)
		}})
	}
	return contestants
}

func readWhere(ctx context.Context, j job, m *meter, condition string) error {
	source, err := batch.Open(cluster.Config{Brokers: j.Brokers, Dial: m.dial})
	if err != nil {
		return err
	}
	defer source.Close()
	decoder, err := newJSONDecoder()
	if err != nil {
		return err
	}
	query := batch.Query{Topics: offsetrange.Topics(j.Topic.Name)}
	query.Convert, query.ReuseBuffers = converter.Options{Value: decoder, Flatten: true, Where: condition}, true
	err = readAll(ctx, source, query, m)
	m.count(source.Stats().Pool.Filtered[j.Topic.Name]) // Every record must be accounted for.
	return err
}

func runWhere(ctx context.Context, l *lab) error {
	t, contestants := l.scaled(jsonEvents), whereContestants()
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	s, err := l.contest(ctx, job{Topic: t}, l.rounds, contestants)
	if err != nil {
		return err
	}
	base := s[contestants[0].name].CPU
	report := table{{fmt.Sprint(t.records(), " JSON events, with a schema"), "CPU, ns a record", "against no condition"}}
	report.add("no condition", perRow(base, t.records()), "")
	for i, condition := range conditions[1:] {
		cpu := s[contestants[i+1].name].CPU
		verdict := times(ratio(cpu, base))
		if condition.target > 0 {
			verdict = atMost(ratio(cpu, base), condition.target)
		}
		report.add("`"+condition.sql+"`", perRow(cpu, t.records()), verdict)
	}
	report.print()
	return nil
}
