package main

import (
	"cmp"
	"path/filepath"

	"github.com/karrow-go/karrow/internal/cli/destination"
	"github.com/karrow-go/karrow/internal/cli/format"
)

type outputFlags struct {
	Output      string       `short:"o" placeholder:"FILE" help:"Write to FILE, which appears whole or not at all."`
	Format      *format.Name `enum:"table,jsonl,csv,arrow,parquet" placeholder:"FORMAT" help:"table, jsonl, csv, arrow or parquet. Default: by FILE's ending, else table on a terminal, else jsonl."`
	Limit       *int64       `short:"n" placeholder:"ROWS" help:"Stop after this many rows."`
	CSVVerbatim bool         `name:"csv-verbatim" help:"Put no apostrophe before CSV text that a spreadsheet would run as a formula."`
}

// output is an open destination and the way to write to it.
type output struct {
	*destination.Destination
	format   format.Name
	options  format.Options
	formulas int64 // CSV fields that were given an apostrophe
}

func (f *outputFlags) open(proc *process) (*output, error) {
	if f.Limit != nil && *f.Limit < 0 {
		return nil, usagef("--limit must not be negative")
	}
	dest, err := destination.Open(f.Output, proc.stdout)
	if err != nil {
		return nil, usagef("%w", err)
	}
	width, terminal := terminalWidth(dest.Underlying())
	out := &output{Destination: dest, format: f.choose(terminal)}
	if terminal && out.format.Binary() {
		dest.Abandon()
		return nil, usagef("%s is binary and would garble the terminal: use -o FILE or a pipe", out.format)
	}
	if ending := filepath.Ext(f.Output); f.Format == nil && ending != "" && format.ForPath(f.Output) == "" {
		proc.warnf("the ending %s names no format, so %s gets %s; --format chooses", ending, f.Output, out.format)
	}
	out.options = format.Options{
		Terminal: terminal, Width: width, ArrowFile: !dest.IsStdout(),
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
