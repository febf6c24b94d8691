package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/export/s3"
)

// ExportCommand is karrow export.
type ExportCommand struct {
	Query   QueryFlags   `embed:""`
	Export  exportFlags  `embed:"" group:"Export:"`
	Metrics metricsFlags `embed:"" group:"Monitoring:"`
}

type exportFlags struct {
	To          string             `required:"" placeholder:"DIR|s3://BUCKET/PREFIX" help:"The destination, which also keeps the job's progress."`
	PartitionBy []string           `enum:"topic,date,hour" placeholder:"KEY" help:"Hive-style folders: topic, date or hour (which includes date), or several. Times are in --timezone."`
	FileSize    fileSize           `default:"128MiB" help:"The size that files aim for, up to 4GiB."`
	Compression export.Compression `enum:"snappy,zstd,gzip" default:"snappy" help:"snappy, zstd or gzip."`
	Follow      bool               `help:"Keep exporting as records arrive, until Ctrl-C or SIGTERM."`
	Trigger     *time.Duration     `placeholder:"1m" help:"With --follow, publish at least this often. Full files are published sooner."`
	Group       *string            `short:"G" placeholder:"ID" help:"Share the partitions with other processes that export into the same destination."`
}

func (f *exportFlags) mayNeverEnd() bool { return f.Follow || f.Group != nil }

// Help is the rest of --help.
func (*ExportCommand) Help() string {
	return `With --until it exports a window, and writes _SUCCESS last. Without, each run adds what is new.
It may be killed and run again at any moment: every record appears once.

Examples:

	karrow export -b localhost:9092 -t orders --from 2026-12-24 --until 2026-12-25 --to s3://lake/orders/day=2026-12-24
	karrow export -b localhost:9092 -t orders --value json --partition-by date --to lake/orders
	karrow export -b localhost:9092 -t orders --follow --trigger 5m -G lake --to s3://lake/orders

Exit codes: 0 done, 1 other failure, 2 usage or another job's destination, 3 data loss, 4 bad record, 5 cluster unreachable or access refused, 6 retry later, 130 interrupted.`
}

// An Exporter is [export.Run] into one destination.
type Exporter func(context.Context, *batch.Source, batch.Query, export.Options) (export.Summary, error)

// Run exports into a directory or S3.
func (c *ExportCommand) Run(ctx context.Context, proc *Process) error {
	return c.RunInto(ctx, proc, func(to string) (Exporter, error) {
		store, err := openStore(ctx, to)
		return func(ctx context.Context, source *batch.Source, query batch.Query, options export.Options) (export.Summary, error) {
			return export.Run(ctx, source, query, store, options)
		}, err
	})
}

// RunInto is Run for a program that embeds the command, and has its own way to open --to.
func (c *ExportCommand) RunInto(ctx context.Context, proc *Process, open func(to string) (Exporter, error)) error {
	if err := c.check(); err != nil {
		return err
	}
	job, err := c.Query.Job(proc, c.Export.Group, c.Export.mayNeverEnd())
	if err != nil {
		return err
	}
	if job.Stream.MaxOffsets > 0 || job.Stream.MinOffsets > 0 {
		proc.Warnf("-X: ignoring the offsets per trigger: an export goes by --file-size and --trigger")
	}
	if c.Query.Range.Until == nil {
		warnOfMissingFields(proc, &job.Query.Convert)
	}
	options, err := c.options(job)
	if err != nil {
		return err
	}
	run, err := open(c.Export.To)
	if err != nil {
		return err
	}

	budget := c.Query.Reading.Memory
	budget.enforce(proc)
	if os.Getenv("GOGC") == "" {
		// The heap is mostly recycled buffers, so collecting is cheap, and by default garbage would double it.
		defer debug.SetGCPercent(debug.SetGCPercent(20))
	}
	// The other half is for batches being decoded, and for garbage.
	options.Memory = int64(budget / 4)
	source, stop, err := c.Metrics.open(proc, job, budget/4)
	if err != nil {
		return err
	}
	defer stop()

	report := &exportReport{proc: proc, to: c.Export.To, started: time.Now(), lines: c.Export.mayNeverEnd()}
	report.bar = !report.lines && c.Query.hasRoomForBar(proc)
	options.OnProgress, job.Query.Convert.OnSkip = report.progress, report.skipped
	summary, err := run(ctx, source, job.Query, options)
	report.end(summary, err)
	if errors.Is(err, export.ErrStrayStamp) {
		return fmt.Errorf("%w%s", err, exactTimeAdvice)
	}
	return withSuggestion(ctx, source, err)
}

// check refuses, in the words of the flags, what does not go together.
func (c *ExportCommand) check() error {
	switch f, bounded := c.Export, c.Query.Range.Until != nil; {
	case bounded && f.Follow:
		return Usagef("--follow cannot be used with --until")
	case bounded && f.Group != nil:
		return Usagef("--group cannot be used with --until: one process exports a window")
	case c.Query.Range.LatestPerKey && !bounded:
		return Usagef("--latest-per-key needs an export with an end, such as --until latest: rows that are replaced later cannot be taken out of the files")
	case f.Trigger != nil && !f.Follow:
		return Usagef("--trigger needs --follow")
	case f.Trigger != nil && *f.Trigger <= 0:
		return Usagef("--trigger must be positive")
	}
	return nil
}

var folderKeys = map[string]export.Folders{"topic": export.ByTopic, "date": export.ByDate, "hour": export.ByHour}

func (c *ExportCommand) options(j Job) (export.Options, error) {
	f := c.Export
	options := export.Options{FileSize: int64(f.FileSize), Compression: f.Compression, Follow: f.Follow, Group: j.Stream.Group, Zone: j.zone}
	for _, key := range f.PartitionBy {
		options.PartitionBy |= folderKeys[key]
	}
	if f.Trigger != nil {
		options.Interval = *f.Trigger
	}
	return options, options.Validate(j.Query)
}

func openStore(ctx context.Context, to string) (export.Store, error) {
	switch {
	case strings.TrimSpace(to) == "":
		return nil, Usagef("--to is empty")
	case strings.HasPrefix(to, "s3://"):
		return s3.Open(ctx, to)
	case strings.Contains(to, "://"), strings.HasPrefix(to, "s3:"): // or it would become a directory
		return nil, Usagef("--to: %q is neither a directory nor s3://BUCKET/PREFIX", to)
	}
	return export.Dir(to), nil
}

// fileSize is the value of --file-size, in bytes.
type fileSize int64

// UnmarshalText reads a size such as 128MiB.
func (s *fileSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < 4*humanize.KiByte || size > 4*humanize.GiByte {
		return fmt.Errorf("%q is not a size from 4KiB to 4GiB, such as 128MiB", text)
	}
	*s = fileSize(size)
	return nil
}

// exportReport tells how an export is going: a batch job with a bar on the
// terminal, and one that may never end with a line for each commit.
type exportReport struct {
	proc       *Process
	to         string
	started    time.Time
	bar, lines bool

	done    atomic.Int64
	stopBar func() // nil while there is none
	told    export.Summary
	sawBad  bool
	begun   bool
}

func (r *exportReport) progress(p export.Progress) {
	r.done.Store(p.Done)
	now := p.Committed
	if !r.begun {
		for _, note := range caveats(batch.Plan{OpenTransactions: now.OpenTransactions, ExpiredStarts: now.ExpiredStarts, StrayStamps: now.StrayStamps}) {
			r.Warnf("%s", note)
		}
		r.begun = true
	}
	for _, gap := range now.Gaps[len(r.told.Gaps):] {
		r.Warnf("%v", gap)
	}
	published := now.Files > r.told.Files || now.Rejected > r.told.Rejected || now.Filtered > r.told.Filtered
	if r.lines && published {
		r.proc.Tellf("published %s, %s%s", describeFiles(now.Rows-r.told.Rows, now.Files-r.told.Files, now.Bytes-r.told.Bytes),
			counted(now.Rejected-r.told.Rejected, "rejected record"), filteredNote(now.Filtered-r.told.Filtered))
	}
	r.told = now
	if r.bar && r.stopBar == nil && p.Total > 0 {
		r.stopBar = showProgress(r.proc.Stderr, func() (done, total int64) { return r.done.Load(), p.Total })
	}
}

func (r *exportReport) skipped(bad *converter.BadRecordError) {
	if !r.sawBad {
		r.sawBad = true
		r.Warnf("%v (it and any others go to _karrow/rejected)", bad)
	}
}

func (r *exportReport) Warnf(format string, args ...any) {
	r.eraseBar()
	r.proc.Warnf(format, args...)
}

func (r *exportReport) eraseBar() {
	if r.stopBar != nil {
		r.stopBar()
		r.stopBar = nil
	}
}

func (r *exportReport) end(s export.Summary, err error) {
	r.eraseBar()
	if s.Unpublished {
		r.Warnf("stopped before the last commit was published; the next run publishes it")
	}
	switch {
	case s.AlreadyComplete:
		r.proc.Tellf("%s is already complete; nothing was changed", r.to)
	case err == nil || s.Files > 0 || s.Rejected > 0:
		r.proc.Tellf("exported %s to %s in %v; %s, %s%s", describeFiles(s.Rows, s.Files, s.Bytes), r.to,
			time.Since(r.started).Round(time.Millisecond), counted(s.Rejected, "rejected record"), counted(int64(len(s.Gaps)), "gap"),
			filteredNote(s.Filtered))
	}
}

func describeFiles(rows, files, bytes int64) string {
	return fmt.Sprintf("%s in %s (%s)", counted(rows, "row"), counted(files, "file"), humanize.IBytes(uint64(bytes)))
}

// filteredNote ends a summary.
func filteredNote(rows int64) string {
	if rows == 0 {
		return ""
	}
	return ", " + counted(rows, "row") + " filtered out"
}

func counted(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), noun, "")
}
