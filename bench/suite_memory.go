package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow/ipc"
)

var memorySuite = suite{name: "memory", about: "Peak memory of `karrow read`", contestants: []contestant{karrowCommand}, run: memoryCases.run}

var largeSuite = suite{name: "large", about: "Peak memory with large and highly compressed records", run: largeCases.run}

var wideSuite = suite{name: "wide", about: "Peak memory with wide and sparse JSON, inferred", run: wideCases.run}

var latestSuite = suite{name: "latest", about: "Peak memory of `karrow read --latest-per-key` at ten million keys", run: latestCases.run}

// karrowCommand starts the command from a fresh child, because Linux counts
// the size of the process that forks into the peak of the one it starts.
var karrowCommand = contestant{name: "karrow read", countsOnly: true, run: runCommand}

// A command is one way to run `karrow read`.
type command struct {
	Path      string
	BudgetMiB int64
	Format    string // arrow or jsonl, or parquet for an export
	Slow      bool   // the consumer of stdout stalls, then trickles
	Cores     int    // GOMAXPROCS; by default the machine's
	Refused   bool   // the records are over the limit on a batch
	Latest    bool   // --latest-per-key
}

const (
	mib           = 1 << 20
	allowanceMiB  = 64
	defaultBudget = 256
	smallBudget   = 16
)

type memoryTrials []struct {
	topic    topic
	commands []command
}

var largeCases = memoryTrials{
	{
		topic{Name: "bench-15mib", Partitions: 8, PerPartition: 2, ValueBytes: 15 * mib, BatchBytes: 16 * mib},
		[]command{
			{BudgetMiB: 64, Format: "arrow"},
			{BudgetMiB: 64, Format: "arrow", Cores: 16, Slow: true},
			{BudgetMiB: defaultBudget, Format: "arrow", Cores: 16},
			{BudgetMiB: smallBudget, Format: "arrow", Cores: 16},
		},
	},
	{
		topic{Name: "bench-90mib-zeros", Partitions: 4, PerPartition: 2, ValueBytes: 90 * mib, BatchBytes: 91 * mib, Zstd: true, Zeros: true},
		[]command{
			{BudgetMiB: defaultBudget, Format: "arrow"},
			{BudgetMiB: defaultBudget, Format: "arrow", Cores: 16, Slow: true},
		},
	},
	{
		topic{Name: "bench-100mib-batches", Partitions: 4, PerPartition: 1000, ValueBytes: 100_000, BatchBytes: 100 * mib, Zstd: true, Zeros: true},
		[]command{
			{BudgetMiB: smallBudget, Format: "arrow"},
			{BudgetMiB: defaultBudget, Format: "arrow", Cores: 16},
		},
	},
	{
		topic{Name: "bench-over-limit", Partitions: 1, PerPartition: 1, ValueBytes: 130 * mib, BatchBytes: 131 * mib, Zstd: true, Zeros: true},
		[]command{{BudgetMiB: smallBudget, Format: "arrow", Refused: true}},
	},
}

var wideCommands = []command{
	{BudgetMiB: smallBudget, Format: "parquet"},
	{BudgetMiB: smallBudget, Format: "parquet", Cores: 16},
	{BudgetMiB: smallBudget, Format: "arrow", Cores: 16},
	{BudgetMiB: defaultBudget, Format: "arrow"},
	{BudgetMiB: defaultBudget, Format: "arrow", Cores: 16},
}

var wideCases = memoryTrials{
	{topic{Name: "bench-one-wide", Partitions: 1, PerPartition: 50_001, ValueBytes: 100, BatchBytes: 128 << 10, Events: oneWide}, wideCommands},
	{topic{Name: "bench-sparse", Partitions: 4, PerPartition: 25_000, ValueBytes: 400, Events: sparse}, wideCommands},
}

var latestCases = memoryTrials{
	{
		topic{Name: "bench-keys", Partitions: 1, PerPartition: 10_000_000, ValueBytes: 100},
		[]command{{BudgetMiB: defaultBudget, Format: "arrow", Latest: true}, {BudgetMiB: smallBudget, Format: "arrow", Latest: true}},
	},
	{
		topic{Name: "bench-updated-keys", Partitions: 8, PerPartition: 2_500_000, ValueBytes: 100, Updated: true},
		[]command{{BudgetMiB: defaultBudget, Format: "arrow", Latest: true}, {BudgetMiB: smallBudget, Format: "arrow", Latest: true}},
	},
}

var memoryCases = memoryTrials{
	{
		topic{Name: "bench-1gb", Partitions: 4, PerPartition: 250_000, ValueBytes: 1000},
		[]command{
			{BudgetMiB: defaultBudget, Format: "arrow"},
			{BudgetMiB: defaultBudget, Format: "jsonl"},
			{BudgetMiB: defaultBudget, Format: "arrow", Slow: true},
			{BudgetMiB: smallBudget, Format: "arrow"},
		},
	},
	{
		topic{Name: "bench-backlog", Partitions: 1000, PerPartition: 1000, ValueBytes: 1000},
		[]command{
			{BudgetMiB: defaultBudget, Format: "arrow"},
			{BudgetMiB: defaultBudget, Format: "arrow", Slow: true},
			{BudgetMiB: smallBudget, Format: "arrow", Slow: true},
		},
	},
	{
		topic{Name: "bench-10gb", Partitions: 100, PerPartition: 100_000, ValueBytes: 1000, BatchBytes: 512 << 10},
		[]command{{BudgetMiB: defaultBudget, Format: "arrow"}},
	},
}

func (trials memoryTrials) run(ctx context.Context, l *lab) (err error) {
	dir, err := os.MkdirTemp("", "karrow-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path, err := buildCommand(ctx, dir)
	if err != nil {
		return err
	}

	report := table{{"read", "record", "partitions", "cores", "format", "consumer", "budget", "wall, s", "peak RSS"}}
	for _, c := range trials {
		t := l.scaled(c.topic)
		if err := l.fill(ctx, t); err != nil {
			return err
		}
		log.Printf("measuring %s", t.Name)
		for _, cmd := range c.commands {
			cmd.Path = path
			r, err := l.measure(ctx, karrowCommand, job{Topic: t, Command: cmd})
			if err != nil {
				return err
			}
			report.add(memoryRow(t, cmd, r)...)
		}
		if err := l.dropTopics(ctx); err != nil {
			return err
		}
	}
	report.print()
	return nil
}

func memoryRow(t topic, cmd command, r result) []string {
	consumer := "fast"
	if cmd.Slow {
		consumer = "slow"
	}
	record := fmt.Sprintf("%.4g KB", float64(t.ValueBytes)/1e3)
	if t.ValueBytes >= mib {
		record = fmt.Sprintf("%d MiB", t.ValueBytes/mib)
	}
	if t.Zeros {
		record += fmt.Sprintf(", zeros in zstd batches of %d MiB", t.BatchBytes/mib)
	}
	if t.Events != "" {
		record = t.Events
	}
	if t.Updated {
		record += ", two a key"
	}
	if cmd.Refused {
		record += ", refused"
	}
	allowed := cmd.BudgetMiB + allowanceMiB
	return []string{
		fmt.Sprintf("%.3g GB", float64(t.records())*float64(t.ValueBytes)/1e9),
		record, fmt.Sprint(t.Partitions), fmt.Sprint(cmp.Or(cmd.Cores, runtime.NumCPU())), cmd.Format, consumer,
		fmt.Sprintf("%d MiB", cmd.BudgetMiB),
		fmt.Sprintf("%.1f", r.Wall.Seconds()),
		judged(fmt.Sprintf("%d MiB", r.PeakRSS/mib), fmt.Sprint("under ", allowed), r.PeakRSS < allowed*mib),
	}
}

// buildCommand builds karrow in its own module, as users do.
func buildCommand(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "karrow")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", path, "./cmd/karrow").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build karrow: %w\n%s", err, out)
	}
	return path, nil
}

func runCommand(ctx context.Context, j job, m *meter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, j.Command.Path, "read",
		"--brokers", strings.Join(j.Brokers, ","), "--topic", j.Topic.Name, "--memory", fmt.Sprintf("%dMiB", j.Command.BudgetMiB))
	if j.Topic.Events != "" {
		cmd.Args = append(cmd.Args, "--value", "json")
	}
	if j.Command.Latest {
		cmd.Args = append(cmd.Args, "--latest-per-key")
	}
	countRows := countArrowRows
	switch j.Command.Format {
	case "parquet":
		to, err := os.MkdirTemp("", "karrow-bench")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(to) }()
		cmd.Args[1] = "export"
		cmd.Args = append(cmd.Args, "--to", to, "--until", "latest")
		countRows = func(stdout io.Reader) (int64, error) {
			_, _ = io.Copy(io.Discard, stdout) // until the command ends
			return exportedRows(to)
		}
	case "jsonl":
		countRows = countLines
		fallthrough
	default:
		cmd.Args = append(cmd.Args, "--format", j.Command.Format)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if j.Command.Cores > 0 {
		cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", j.Command.Cores))
	}
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var stdout io.Reader = pipe
	if j.Command.Slow {
		stdout = &slowReader{Reader: pipe, start: time.Now()}
	}
	rows, err := countRows(stdout)
	if err != nil && !j.Command.Refused {
		cancel()
	}
	err = errors.Join(err, cmd.Wait())
	switch refused := strings.Contains(stderr.String(), "--max-batch-bytes"); {
	case refused && j.Command.Refused:
		rows = j.Topic.records()
	case j.Command.Refused:
		return errors.Join(errors.New("the records were not refused"), err)
	case err != nil:
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	if j.Command.Latest && j.Topic.Updated {
		rows += int64(j.Topic.Partitions) * (j.Topic.PerPartition / 2) // the replaced ones
	}
	m.count(rows)
	m.result.PeakRSS = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		m.result.PeakRSS <<= 10 // others count KiB
	}
	return nil
}

func countArrowRows(r io.Reader) (rows int64, err error) {
	stream, err := ipc.NewReader(r, ipc.WithAllocator(new(recycler)))
	if err != nil {
		return 0, err
	}
	defer stream.Release()
	for stream.Next() {
		rows += stream.Record().NumRows()
	}
	return rows, stream.Err()
}

func countLines(r io.Reader) (rows int64, err error) {
	lines := bufio.NewScanner(bufio.NewReaderSize(r, mib))
	for lines.Scan() {
		rows++
	}
	return rows, lines.Err()
}

// A slowReader reads nothing at first, so that prefetch fills all that it may,
// and then keeps to a pace well below karrow's.
type slowReader struct {
	io.Reader
	start time.Time
	bytes int64
}

func (r *slowReader) Read(p []byte) (int, error) {
	const stall, perByte = 2 * time.Second, 5 * time.Nanosecond // 200 MB/s
	time.Sleep(time.Until(r.start.Add(stall + time.Duration(r.bytes)*perByte)))
	n, err := r.Reader.Read(p)
	r.bytes += int64(n)
	return n, err
}
