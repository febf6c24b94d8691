package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/offsetrange"
)

// A learningJob is done with the library's defaults, once with a decoder that learns its type and once with that type declared.
type learningJob struct {
	name   string
	target float64 // 0 is none
	run    func(context.Context, *batch.Source, batch.Query, *meter) error
}

var learningJobs = []learningJob{
	{"stream, 10000 a micro-batch", 1.2, streamAll(steadyOffsets)},
	{"stream, all in its first micro-batch", 1.2, streamAll(0)},
	{"export without an end, all in its first run", 1.2, exportAll},
	{"Source.Read", 0, readAll},
}

var learningSuite = suite{
	name: "learning", about: "Learnt types against declared ones, with the library's defaults", contestants: learningContestants(), run: runLearning,
}

func learningContestants() (contestants []contestant) {
	for _, job := range learningJobs {
		contestants = append(contestants, job.contestant("learnt"), job.contestant("declared"))
	}
	return contestants
}

func runLearning(ctx context.Context, l *lab) error {
	avroEvents := jsonEvents
	avroEvents.Name, avroEvents.Events = "bench-avro-events", "avro"
	titles := map[string]string{"json": "inferred JSON", "avro": "Avro from a registry"}
	for _, t := range []topic{l.scaled(jsonEvents), l.scaled(avroEvents)} {
		if err := l.fill(ctx, t); err != nil {
			return err
		}
		contestants := learningContestants()
		s, err := l.contest(ctx, job{Topic: t}, l.rounds, contestants)
		if err != nil {
			return err
		}
		report := table{{fmt.Sprint(titles[t.Events], ", ", t.records(), " events"), "CPU, ns a record", "declared", "ratio", "times fetched"}}
		for pair := range slices.Chunk(contestants, 2) {
			learnt, declared := s[pair[0].name], s[pair[1].name]
			once, err := l.measure(ctx, pair[0], job{Topic: t})
			if err != nil {
				return err
			}
			job := learningJobs[len(report)-1]
			verdict := times(ratio(learnt.CPU, declared.CPU))
			if job.target > 0 {
				verdict = atMost(ratio(learnt.CPU, declared.CPU), job.target)
			}
			report.add(job.name, perRow(learnt.CPU, t.records()), perRow(declared.CPU, t.records()), verdict,
				fmt.Sprintf("%.2f", 1+float64(once.Stream.Refetched)/float64(t.records())))
		}
		report.print()
	}
	return nil
}

func (lj learningJob) contestant(types string) contestant {
	return contestant{name: lj.name + ", " + types, countsOnly: true, run: func(ctx context.Context, j job, m *meter) error {
		source, err := batch.Open(cluster.Config{Brokers: j.Brokers, Dial: m.dial})
		if err != nil {
			return err
		}
		defer source.Close()
		schemas := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"schema":%q}`, plainAvro) }))
		defer schemas.Close()
		query := batch.Query{Topics: offsetrange.Topics(j.Topic.Name)}
		if query.Convert.Value, err = eventDecoder(j.Topic.Events, types == "learnt", schemas.URL); err != nil {
			return err
		}
		err = lj.run(ctx, source, query, m)
		m.result.Stream.Refetched = source.Stats().Cluster.Total.Records - m.result.Rows
		return err
	}}
}

func eventDecoder(format string, learns bool, registryURL string) (converter.Decoder, error) {
	if format == "json" && learns {
		return fromjson.Infer(fromjson.Options{}), nil
	}
	if format == "json" {
		return fromjson.New(ddl.MustParse(inferredSchema), fromjson.Options{})
	}
	client, err := registry.New(registry.Config{URL: registryURL})
	if err != nil {
		return nil, err
	}
	if learns {
		return client.Decoder(), nil
	}
	return client.DecoderFor(eventType)
}

func streamAll(maxOffsets int64) func(context.Context, *batch.Source, batch.Query, *meter) error {
	return func(ctx context.Context, source *batch.Source, query batch.Query, m *meter) error {
		stream, err := source.Stream(ctx, query, batch.StreamOptions{AvailableNow: true, MaxOffsets: maxOffsets})
		if err != nil {
			return err
		}
		defer stream.Close()
		for err == nil {
			err = takeBatch(ctx, stream, m)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

func exportAll(ctx context.Context, source *batch.Source, query batch.Query, m *meter) error {
	dir, err := os.MkdirTemp("", "karrow-bench")
	if err != nil {
		return err
	}
	summary, err := export.Run(ctx, source, query, export.Dir(dir), export.Options{})
	m.count(summary.Rows)
	return errors.Join(err, os.RemoveAll(dir))
}

func readAll(ctx context.Context, source *batch.Source, query batch.Query, m *meter) error {
	rows, err := source.Read(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		m.take(rows.Record())
	}
	return rows.Err()
}
