package cli

import (
	"cmp"
	"math"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/cli/destination"
	"github.com/karrow-go/karrow/internal/cli/format"
)

type outputFlags struct {
	Output      string       `short:"o" placeholder:"FILE" help:"Write to FILE, which appears whole or not at all."`
	Format      *format.Name `enum:"table,jsonl,csv,arrow,parquet,raw" placeholder:"FORMAT" help:"table, jsonl, csv, arrow, parquet, or raw for each value and a newline. Default: by FILE's ending, else table on a terminal, else jsonl."`
	Limit       *int64       `short:"n" placeholder:"ROWS" help:"Stop after this many rows."`
	CSVVerbatim bool         `name:"csv-verbatim" help:"Put no apostrophe before CSV text that a spreadsheet would run as a formula."`
}

// apply makes a query read no more than raw output writes.
func (f *outputFlags) apply(query *batch.Query) error {
	if f.choose(false) != format.Raw {
		return nil
	}
	convert := &query.Convert
	switch {
	case convert.Flatten:
		return Usagef("--format raw writes the column value, which --flatten takes apart")
	case convert.OnBadRecord == converter.Keep, convert.OnBadRecord == converter.Rescue:
		return Usagef("--format raw has no place for the errors of --on-bad-record keep or rescue: use skip, or --format jsonl")
	}
	schema, err := batch.Plan{}.Schema(query.Options)
	if err != nil {
		return err
	}
	if !schema.HasField(format.RawColumn) {
		return Usagef("--format raw writes the column value, which is left out")
	}
	if len(convert.Columns) == 0 {
		convert.Columns = []string{format.RawColumn}
	}
	return nil
}

// output is an open destination and the way to write to it.
type output struct {
	*destination.Destination
	format   format.Name
	options  format.Options
	formulas int64 // CSV fields that were given an apostrophe
}

func (f *outputFlags) open(proc *Process) (*output, error) {
	if f.Limit != nil && *f.Limit < 0 {
		return nil, Usagef("--limit must not be negative")
	}
	dest, err := destination.Open(f.Output, proc.Stdout)
	if err != nil {
		return nil, Usagef("%w", err)
	}
	width, terminal := terminalWidth(dest.Underlying())
	out := &output{Destination: dest, format: f.choose(terminal)}
	if terminal && out.format.Binary() {
		dest.Abandon()
		return nil, Usagef("%s is binary and would garble the terminal: use -o FILE or a pipe", out.format)
	}
	ending := filepath.Ext(f.Output)
	isUnknownEnding := ending != "" && format.ForPath(f.Output) == ""
	if f.Format == nil && isUnknownEnding {
		proc.Warnf("the ending %s names no format, so %s gets %s; --format chooses", ending, f.Output, out.format)
	}
	out.options = format.Options{
		Terminal: terminal, Width: width, ArrowFile: !dest.IsStdout,
		VerbatimCSV: f.CSVVerbatim, OnFormula: func() { out.formulas++ },
	}
	return out, nil
}

func (f *outputFlags) choose(terminal bool) format.Name {
	switch {
	case f.Format != nil:
		return *f.Format
	case terminal:
		return cmp.Or(format.ForPath(f.Output), format.Table)
	}
	return cmp.Or(format.ForPath(f.Output), format.JSONL)
}

func (f *outputFlags) rowLimit() int64 { return *cmp.Or(f.Limit, new(int64(math.MaxInt64))) }

func (out *output) warnOfFormulas(proc *Process) {
	if out.formulas > 0 {
		proc.Warnf("%s CSV fields look like formulas and now start with an apostrophe; --csv-verbatim leaves them alone", humanize.Comma(out.formulas))
	}
}
