package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var untunedSuite = suite{name: "untuned", about: "The command as people type it, beside the last release", run: withExportRig(runUntuned)}

// inferredSchema is the type that inference gives the events, so that declaring it gives the same rows.
const inferredSchema = "amount DOUBLE, at STRING, id BIGINT, kind STRING, paid BOOLEAN, quantity BIGINT, session STRING, " +
	"tags ARRAY<STRING>, url STRING, user STRUCT<country: STRING, id: BIGINT, name: STRING>"

var jsonEvents = topic{Name: "bench-events", Partitions: 4, PerPartition: 250_000, ValueBytes: 300, Events: "json"}

// A typedCommand is a command line, without the brokers, the topic and an export's destination.
type typedCommand struct {
	name string
	args []string
	// target is the most CPU, as a multiple of that of the command named by against, or else of the base. 0 is none.
	target  float64
	against string
}

func runUntuned(ctx context.Context, r *exportRig) error {
	released, err := buildRelease(ctx, r.dir, r.release)
	if err != nil {
		return err
	}
	t := r.scaled(jsonEvents)
	if err := r.fill(ctx, t); err != nil {
		return err
	}
	declared := func(line string) []string { return append(strings.Fields(line), "--schema", inferredSchema) }
	const base, declaredExport = "read, declared, arrow", "export, declared"
	commands := []typedCommand{
		{name: "read, inferred, arrow", args: strings.Fields("read --value json --format arrow"), target: 1.7},
		{name: "read, inferred, one column", args: strings.Fields("read --value json --format arrow --flatten --columns amount"), target: 0.9},
		{name: "read, inferred, jsonl", args: strings.Fields("read --value json --format jsonl"), target: 2.4},
		{name: "read, inferred, csv", args: strings.Fields("read --value json --format csv --flatten")},
		{name: "export, inferred", args: strings.Fields("export --value json --until latest"), target: 1.3, against: declaredExport},
		{name: "read, raw, arrow", args: strings.Fields("read --format arrow")},
		{name: base, args: declared("read --value json --format arrow")},
		{name: declaredExport, args: declared("export --value json --until latest"), target: 2},
	}
	log.Printf("measuring %s", t.Name)
	before, now := map[string][]result{}, map[string][]result{}
	for round := range r.rounds + 1 { // the first warms the broker
		for _, c := range commands {
			old, oldErr := r.timeCommand(ctx, released, t, c.args, 0)
			cost, err := r.timeCommand(ctx, r.karrow, t, c.args, 0)
			if err := errors.Join(oldErr, err); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 {
				before[c.name], now[c.name] = append(before[c.name], old), append(now[c.name], cost)
			}
		}
	}

	baseCPU := summarize(before[base]).CPU
	report := table{{fmt.Sprint(t.records(), " JSON events"), "CPU, ns a record", "in the release", "against the base", "in the release", "against the same job declared"}}
	for _, c := range commands {
		cpu, old := summarize(now[c.name]).CPU, summarize(before[c.name]).CPU
		againstBase, againstDeclared := times(ratio(cpu, baseCPU)), ""
		if c.against != "" {
			againstDeclared = atMost(ratio(cpu, summarize(now[c.against]).CPU), c.target)
		} else if c.target > 0 {
			againstBase = atMost(ratio(cpu, baseCPU), c.target)
		}
		report.add(c.name, perRow(cpu, t.records()), perRow(old, t.records()), againstBase, times(ratio(old, baseCPU)), againstDeclared)
	}
	report.print()
	return r.compareCores(ctx, t, declared("export --value json --until latest"))
}

// compareCores times an export with GOMAXPROCS at 1 and at 2.
func (r *exportRig) compareCores(ctx context.Context, whole topic, args []string) error {
	single := whole
	single.Name, single.Partitions, single.PerPartition = whole.Name+"-single", 1, whole.records()
	if err := r.fill(ctx, single); err != nil {
		return err
	}
	report := table{{"export, declared", "wall on 1 core, ns a record", "wall on 2 cores", "speed-up"}}
	for _, t := range []topic{whole, single} {
		var runs [2][]result
		for range r.rounds {
			for i := range runs {
				cost, err := r.timeCommand(ctx, r.karrow, t, args, i+1)
				if err != nil {
					return err
				}
				runs[i] = append(runs[i], cost)
			}
		}
		one, two := summarize(runs[0]).Wall, summarize(runs[1]).Wall
		report.add(fmt.Sprint("partitions: ", t.Partitions), perRow(one, t.records()), perRow(two, t.records()), atLeast(ratio(one, two), coresTarget))
	}
	report.print()
	return nil
}

// timeCommand runs a command to its end, and checks that it gave a row for each record. With 0 cores it has all.
func (r *exportRig) timeCommand(ctx context.Context, program string, t topic, args []string, cores int) (cost result, err error) {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	to := r.newDestination()
	defer func() { err = errors.Join(err, os.RemoveAll(to)) }()
	cmd := exec.CommandContext(ctx, program, append(slices.Clone(args), "-b", strings.Join(r.brokers, ","), "-t", t.Name)...)
	if cores > 0 {
		cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores))
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	started := time.Now()
	if args[0] == "export" {
		cmd.Args = append(cmd.Args, "--to", to)
		err = cmd.Run()
		cost.Wall = time.Since(started)
		if err == nil {
			cost.Rows, err = exportedRows(to)
		}
	} else {
		cost.Rows, err = printedRows(cmd)
		cost.Wall = time.Since(started)
	}
	if err != nil {
		return cost, fmt.Errorf("%w\n%s", err, &stderr)
	}
	if cost.Rows != t.records() {
		return cost, fmt.Errorf("%v gave %d rows of %d", args, cost.Rows, t.records())
	}
	cost.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return cost, nil
}

func printedRows(cmd *exec.Cmd) (rows int64, err error) {
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, err
	}
	if slices.Contains(cmd.Args, "arrow") {
		rows, err = countArrowRows(stdout)
	} else {
		rows, err = countLines(stdout)
	}
	if slices.Contains(cmd.Args, "csv") {
		rows-- // the header
	}
	return rows, errors.Join(err, cmd.Wait())
}

func exportedRows(destination string) (int64, error) {
	var manifest struct{ Rows int64 }
	text, err := os.ReadFile(filepath.Join(destination, "_karrow", "manifest.json"))
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	return manifest.Rows, err
}

// buildRelease builds the command as it was in a commit of this repository.
func buildRelease(ctx context.Context, dir, commit string) (string, error) {
	tree, program := filepath.Join(dir, "release"), filepath.Join(dir, "karrow-release")
	for _, step := range [][]string{
		{"git", "clone", "--quiet", "--no-checkout", "..", tree},
		{"git", "-C", tree, "checkout", "--quiet", commit},
		{"go", "build", "-C", tree, "-o", program, "./cmd/karrow"},
	} {
		if out, err := exec.CommandContext(ctx, step[0], step[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the release: %w\n%s", err, out)
		}
	}
	return program, nil
}
