package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/offsetrange"
)

const structsTarget = 3

var (
	structsSuite = suite{name: "structs", about: "A topic of JSON into Go structs", contestants: structsContestants, run: runStructs}

	structsContestants = []contestant{
		{name: "karrow, Scan", run: scanWithKarrow(false)},
		{name: "karrow, Scan, ReuseBuffers", run: scanWithKarrow(true)},
		{name: "franz-go, encoding/json", run: unmarshalWithFranz},
	}
)

type taggedEvent struct {
	ID   int64     `json:"id"`
	At   time.Time `json:"at"`
	Kind string    `json:"kind"`
	User struct {
		ID      int64  `json:"id"`
		Name    string `json:"name"`
		Country string `json:"country"`
	} `json:"user"`
	Session  string   `json:"session"`
	URL      string   `json:"url"`
	Amount   float64  `json:"amount"`
	Quantity int32    `json:"quantity"`
	Paid     bool     `json:"paid"`
	Tags     []string `json:"tags"`
}

func runStructs(ctx context.Context, l *lab) error {
	t := l.scaled(jsonEvents)
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	s, err := l.contest(ctx, job{Topic: t}, l.rounds, structsContestants)
	if err != nil {
		return err
	}
	s.table(fmt.Sprint(t.records(), " JSON events"), structsContestants).print()
	ours, theirs := structsContestants[0].name, structsContestants[2].name
	table{{"CPU", "ratio"}, {theirs + " against " + ours, atLeast(ratio(s[theirs].CPU, s[ours].CPU), structsTarget)}}.print()
	return nil
}

// seeEvent adds every field to an untimed run's digest. Events may come in any order.
func (m *meter) seeEvent(event *taggedEvent) {
	if m.digest != nil {
		hash := sha256.Sum256(fmt.Appendf(nil, "%#v", *event))
		m.digest.unordered += binary.BigEndian.Uint64(hash[:])
	}
}

func scanWithKarrow(reuseBuffers bool) func(context.Context, job, *meter) error {
	return func(ctx context.Context, j job, m *meter) error {
		source, err := batch.Open(cluster.Config{Brokers: j.Brokers, Dial: m.dial})
		if err != nil {
			return err
		}
		defer source.Close()
		query := batch.Query{Topics: offsetrange.Topics(j.Topic.Name)}
		query.ReuseBuffers = reuseBuffers
		query.Convert.Value, err = fromjson.For[taggedEvent]()
		if err != nil {
			return err
		}
		rows, err := source.Read(ctx, query)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			events, err := converter.Scan[taggedEvent](rows.Record())
			if err != nil {
				return err
			}
			for i := range events {
				m.seeEvent(&events[i])
			}
			m.count(int64(len(events)))
		}
		return rows.Err()
	}
}

func unmarshalWithFranz(ctx context.Context, j job, m *meter) error {
	var rows int64
	var failure error
	var event taggedEvent
	err := consumeWithFranz(ctx, j, m, func(r *kgo.Record) {
		event = taggedEvent{}
		failure = errors.Join(failure, json.Unmarshal(r.Value, &event))
		m.seeEvent(&event)
		rows++
	}, func() { m.count(rows) })
	return errors.Join(err, failure)
}
