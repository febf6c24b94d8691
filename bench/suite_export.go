package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/testkit/pyenv"
)

var exportSuite = suite{
	name: "export", about: "A JSON topic to typed Parquet", contestants: []contestant{karrowExport}, run: withExportRig(runExport),
}

// maxExportRounds keeps the export suites to a few minutes.
const maxExportRounds = 3

// An exporter writes the topic into a new folder.
type exporter struct {
	name string
	run  func(to string) (result, error)
	// karrow should need less CPU and memory by these factors, unless they are 0.
	cpuTarget, memoryTarget float64

	runs  []result
	bytes int64
}

func runExport(ctx context.Context, r *exportRig) (err error) {
	t := r.scaled(topic{Name: "bench-export", Partitions: 8, PerPartition: 250_000, ValueBytes: 200})
	if err := r.fill(ctx, t); err != nil {
		return err
	}
	spark, stopSpark, err := r.startSpark(ctx, t)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopSpark()) }()
	exporters := []*exporter{
		{name: "karrow export", run: func(to string) (result, error) { return r.timeExport(ctx, t, to) }},
		{name: "confluent-kafka and pyarrow", cpuTarget: 1.5, run: func(to string) (result, error) {
			costs, err := script[result](ctx, r, "confluent.py", strings.Join(r.brokers, ","), t.Name, to)
			if err != nil {
				return result{}, err
			}
			return costs[0], nil
		}},
		{name: "Spark", cpuTarget: 5, memoryTarget: 10, run: spark},
	}
	log.Printf("measuring %s", t.Name)
	if err := r.compareExports(ctx, t, exporters); err != nil {
		return err
	}
	for range min(r.rounds, maxExportRounds) {
		for _, e := range exporters {
			to := r.newDestination()
			cost, err := e.run(to)
			if err := errors.Join(err, os.RemoveAll(to)); err != nil {
				return err
			}
			e.runs = append(e.runs, cost)
		}
	}
	exportTable(t, exporters).print()
	return r.profile(ctx, job{Topic: t}, []contestant{karrowExport})
}

// compareExports is the untimed pass. It also warms the broker, and Spark's compiler.
func (r *exportRig) compareExports(ctx context.Context, t topic, exporters []*exporter) (err error) {
	var destinations []string
	for _, e := range exporters {
		to := r.newDestination()
		if _, err := e.run(to); err != nil {
			return err
		}
		if _, e.bytes, err = filesIn(to, ".parquet"); err != nil {
			return err
		}
		destinations = append(destinations, to)
	}
	found, err := r.requireOnce(ctx, t, destinations...)
	for i, c := range found {
		if c != found[0] {
			return fmt.Errorf("%s and %s wrote different rows", exporters[0].name, exporters[i].name)
		}
	}
	return err
}

// worstOf is the median times of some runs, and their highest peak of memory.
func worstOf(runs []result) result {
	r := summarize(runs)
	r.PeakRSS = slices.MaxFunc(runs, func(a, b result) int { return cmp.Compare(a.PeakRSS, b.PeakRSS) }).PeakRSS
	return r
}

func exportTable(t topic, exporters []*exporter) table {
	against := func(ratio, target float64) string {
		if target == 0 {
			return times(ratio)
		}
		return atLeast(ratio, target)
	}
	report := table{{fmt.Sprint(t.records(), " records"), "CPU, ns a record", "CPU ratio", "wall, s", "peak RSS, MiB", "memory ratio", "output, MiB"}}
	ours := worstOf(exporters[0].runs)
	for _, e := range exporters {
		cost := worstOf(e.runs)
		report.add(e.name, perRow(cost.CPU, t.records()), against(ratio(cost.CPU, ours.CPU), e.cpuTarget),
			fmt.Sprintf("%.1f", cost.Wall.Seconds()), fmt.Sprint(cost.PeakRSS/mib),
			against(float64(cost.PeakRSS)/float64(ours.PeakRSS), e.memoryTarget), fmt.Sprint(e.bytes/mib))
	}
	return report
}

// startSpark starts one session for all of Spark's runs, so that its start-up is not counted.
func (r *exportRig) startSpark(ctx context.Context, t topic) (run func(to string) (result, error), stop func() error, err error) {
	jars, err := pyenv.SparkKafkaJars(ctx)
	if err != nil {
		return nil, nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, r.python, append([]string{"export/spark.py", strings.Join(r.brokers, ","), t.Name, exportSchema}, jars...)...)
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+r.python)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Minute
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return nil, nil, err
	}
	decoder := json.NewDecoder(answers)
	run = func(to string) (cost result, err error) {
		if _, err = fmt.Fprintln(requests, to); err == nil {
			err = decoder.Decode(&cost)
		}
		return cost, err
	}
	return run, func() error {
		if err := errors.Join(requests.Close(), cmd.Wait()); err != nil {
			return fmt.Errorf("spark.py: %w\n%s", err, &stderr)
		}
		return nil
	}, nil
}
