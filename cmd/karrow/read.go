package main

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/cli/format"
)

type readCommand struct {
	Query   queryFlags   `embed:""`
	Stream  streamFlags  `embed:"" group:"Stream:"`
	Output  outputFlags  `embed:"" group:"Output:"`
	Metrics metricsFlags `embed:"" group:"Monitoring:"`
}

func (*readCommand) Help() string {
	return `Examples:

	karrow read -b localhost:9092 -t orders -n 10
	karrow read -b localhost:9092 -t orders --from 20m --value json | jq .value
	karrow read -b localhost:9092 -t orders --from 2026-12-24 --until 2026-12-25 -o day.parquet
	karrow read -b localhost:9092 -t orders --follow --checkpoint state >> orders.jsonl

Exit codes: 0 done, 1 other failure, 2 usage, 3 data loss, 4 bad record, 5 cluster unreachable or access refused, 6 retry later, 130 interrupted.`
}

func (c *readCommand) Run(ctx context.Context, proc *process) error {
	if err := c.checkStream(); err != nil {
		return err
	}
	c.Query.Connection.group = c.Stream.Group
	job, err := c.Query.job(proc, c.Stream.isStream())
	if err != nil {
		return err
	}
	if err := c.Stream.apply(&job.stream); err != nil {
		return err
	}
	out, err := c.Output.open(proc)
	if err != nil {
		return err
	}
	defer out.Abandon()

	budget := c.Query.Reading.Memory
	budget.enforce(proc)
	source, err := job.open(budget.share(out))
	if err != nil {
		return err
	}
	defer source.Close()
	stopMetrics, err := c.Metrics.serve(proc, source)
	if err != nil {
		return err
	}
	defer stopMetrics()

	started := time.Now()
	job.query.ReuseBuffers = true // No format refers to a record after writing it.
	if c.Stream.isStream() {
		return c.stream(ctx, proc, source, job, out)
	}
	var skips skipCounter
	job.query.Convert.OnSkip = skips.add
	rows, err := readHead(ctx, source, job.query, c.Output.Limit)
	if err != nil {
		return withSuggestion(ctx, source, err)
	}
	defer rows.Close()
	for _, note := range planNotes(rows.Plan()) {
		proc.warnf("%s", note)
	}

	count, err := c.write(ctx, proc, rows, out)
	for _, gap := range rows.Gaps() {
		proc.warnf("%v", gap)
	}
	skips.tell(proc)
	if err != nil {
		return err
	}
	out.warnOfFormulas(proc)
	if isTerminal(proc.stderr) && !out.IsStdout() {
		proc.tellf("wrote %s rows to %s (%s) in %v", humanize.Comma(count), out.Name(), out.format, time.Since(started).Round(time.Millisecond))
	}
	return nil
}

func (out *output) warnOfFormulas(proc *process) {
	if out.formulas > 0 {
		proc.warnf("%s CSV fields look like formulas and now start with an apostrophe; --csv-verbatim leaves them alone", humanize.Comma(out.formulas))
	}
}

// write writes the whole output and commits it. It returns the number of rows.
func (c *readCommand) write(ctx context.Context, proc *process, rows *batch.Rows, out *output) (int64, error) {
	// A bar would tear through rows or log lines on the same screen.
	if isTerminal(proc.stderr) && !out.options.Terminal && !c.Query.Connection.Verbose {
		defer showProgress(proc.stderr, rows.Progress)()
	}
	writer, err := format.New(out.format, out, rows.Schema(), out.options)
	if err != nil {
		return 0, err
	}
	limit := int64(math.MaxInt64)
	if c.Output.Limit != nil {
		limit = *c.Output.Limit
	}
	count, err := copyRows(writer, rows, limit)
	if err != nil {
		return count, err
	}
	if err := writer.Close(); err != nil {
		return count, err
	}
	if err := ctx.Err(); err != nil {
		return count, err
	}
	return count, out.Commit()
}

func copyRows(writer format.Writer, rows array.RecordReader, limit int64) (count int64, err error) {
	for count < limit {
		if !rows.Next() {
			if rows.Err() != nil && count > 0 {
				flushErr := writer.Flush() // A pipe still gets the rows before the failure, which is the error to tell.
				if flushErr != nil && errors.Is(rows.Err(), context.Canceled) {
					return count, flushErr
				}
			}
			return count, rows.Err()
		}
		wanted := rows.Record().NewSlice(0, min(rows.Record().NumRows(), limit-count))
		count += wanted.NumRows()
		err := writer.Write(wanted)
		wanted.Release()
		if err != nil {
			return count, err
		}
	}
	return count, nil
}
