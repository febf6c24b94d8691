package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

var foldersSuite = suite{name: "folders", about: "An export of 64 partitions into 1,000 hourly folders", run: withExportRig(runFolders)}

func runFolders(ctx context.Context, r *exportRig) error {
	const hours = 1000
	report := table{{"records", "files", "output, MiB", "CPU, s", "wall, s", "peak RSS"}}
	var costs []result
	for _, perHour := range []int64{10, 100} {
		t := r.scaled(topic{Name: "bench-folders", Partitions: 64, PerPartition: hours * perHour, ValueBytes: 200})
		t.Spacing = hours * time.Hour / time.Duration(t.PerPartition)
		if err := r.fill(ctx, t); err != nil {
			return err
		}
		log.Printf("measuring %s", t.Name)
		var runs []result
		to := r.newDestination()
		for range min(r.rounds, maxExportRounds) {
			if err := os.RemoveAll(to); err != nil {
				return err
			}
			cost, err := r.timeExport(ctx, t, to, "--partition-by", "hour")
			if err != nil {
				return err
			}
			runs = append(runs, cost)
		}
		_, checkErr := r.requireOnce(ctx, t, to)
		files, bytes, err := filesIn(to, ".parquet")
		if err := errors.Join(checkErr, err, r.profile(ctx, job{Topic: t}, []contestant{karrowExport}), r.dropTopics(ctx)); err != nil {
			return err
		}
		const allowed = defaultBudget + allowanceMiB
		cost := worstOf(runs)
		report.add(fmt.Sprint(t.records()), fmt.Sprint(files), fmt.Sprint(bytes/mib), fmt.Sprintf("%.1f", cost.CPU.Seconds()), fmt.Sprintf("%.1f", cost.Wall.Seconds()),
			judged(fmt.Sprintf("%d MiB", cost.PeakRSS/mib), fmt.Sprint("under ", allowed), cost.PeakRSS < allowed*mib))
		costs = append(costs, cost)
	}
	// Peaks differ by about a tenth from run to run.
	report.add("ten times the data", "", "", atMost(ratio(costs[1].CPU, costs[0].CPU), 11), atMost(ratio(costs[1].Wall, costs[0].Wall), 11),
		atMost(float64(costs[1].PeakRSS)/float64(costs[0].PeakRSS), 1.1))
	report.print()
	return nil
}
