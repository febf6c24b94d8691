package cli

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
)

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

func newExportReport(proc *Process, c *ExportCommand) *exportReport {
	lines := c.Export.mayNeverEnd()
	return &exportReport{
		proc: proc, to: c.Export.To, started: time.Now(),
		lines: lines, bar: !lines && isTerminal(proc.Stderr) && !c.Query.Connection.Verbose,
	}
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
	published := now.Files > r.told.Files || now.Rejected > r.told.Rejected
	if r.lines && published {
		r.proc.Tellf("published %s, %s", describeFiles(now.Rows-r.told.Rows, now.Files-r.told.Files, now.Bytes-r.told.Bytes),
			counted(now.Rejected-r.told.Rejected, "rejected record"))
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
		r.proc.Tellf("exported %s to %s in %v; %s, %s", describeFiles(s.Rows, s.Files, s.Bytes), r.to,
			time.Since(r.started).Round(time.Millisecond), counted(s.Rejected, "rejected record"), counted(int64(len(s.Gaps)), "gap"))
	}
}

func describeFiles(rows, files, bytes int64) string {
	return fmt.Sprintf("%s in %s (%s)", counted(rows, "row"), counted(files, "file"), humanize.IBytes(uint64(bytes)))
}

func counted(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), noun, "")
}
