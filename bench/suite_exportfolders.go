package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

var foldersSuite = suite{name: "folders", about: "An export of 64 partitions into 1,000 folders", run: withExportRig(runFolders)}

func runFolders(ctx context.Context, r *exportRig) error {
	const hours = 1000
	report := table{{"folders by", "records", "files", "output, MiB", "CPU, s", "wall, s", "peak RSS"}}
	keys, costs := []string{"hour", "hour(value.at)", "value.shop"}, map[string][]result{}
	for _, perHour := range []int64{10, 100} {
		t := r.scaled(topic{Name: "bench-folders", Partitions: 64, PerPartition: hours * perHour, ValueBytes: 200, Placed: true})
		t.Spacing = hours * time.Hour / time.Duration(t.PerPartition)
		if err := r.fill(ctx, t); err != nil {
			return err
		}
		for _, key := range keys {
			row, cost, err := r.measureFolders(ctx, t, key)
			if err != nil {
				return err
			}
			report.add(row...)
			costs[key] = append(costs[key], cost)
		}
		if err := errors.Join(r.profile(ctx, job{Topic: t}, []contestant{karrowExport}), r.dropTopics(ctx)); err != nil {
			return err
		}
	}
	for _, key := range keys { // Peaks differ by about a tenth from run to run.
		small, large := costs[key][0], costs[key][1]
		report.add("`"+key+"`", "ten times", "", "", atMost(ratio(large.CPU, small.CPU), 11), atMost(ratio(large.Wall, small.Wall), 11),
			atMost(float64(large.PeakRSS)/float64(small.PeakRSS), 1.1))
	}
	report.print()
	return nil
}

func (r *exportRig) measureFolders(ctx context.Context, t topic, key string) (row []string, cost result, _ error) {
	log.Printf("measuring %s by %s", t.Name, key)
	var runs []result
	to := r.newDestination()
	for range min(r.rounds, maxExportRounds) {
		if err := os.RemoveAll(to); err != nil {
			return nil, cost, err
		}
		one, err := r.timeExport(ctx, t, to, "--partition-by", key)
		if err != nil {
			return nil, cost, err
		}
		runs = append(runs, one)
	}
	_, checkErr := r.requireOnce(ctx, t, to)
	files, bytes, err := filesIn(to, ".parquet")
	const allowed = defaultBudget + allowanceMiB
	cost = worstOf(runs)
	return []string{
		"`" + key + "`", fmt.Sprint(t.records()), fmt.Sprint(files), fmt.Sprint(bytes / mib),
		fmt.Sprintf("%.1f", cost.CPU.Seconds()), fmt.Sprintf("%.1f", cost.Wall.Seconds()),
		judged(fmt.Sprintf("%d MiB", cost.PeakRSS/mib), fmt.Sprint("under ", allowed), cost.PeakRSS < allowed*mib),
	}, cost, errors.Join(checkErr, err, os.RemoveAll(to))
}
