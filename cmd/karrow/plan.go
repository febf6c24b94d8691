package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cmd/karrow/internal/destination"
	"github.com/karrow-go/karrow/cmd/karrow/internal/format"
	"github.com/karrow-go/karrow/cmd/karrow/internal/safetext"
	"github.com/karrow-go/karrow/converter"
)

type planCommand struct {
	Query  queryFlags  `embed:""`
	Format format.Name `enum:"table,jsonl" default:"table" group:"Output:" help:"table, or jsonl for the plan as one line of JSON."`
}

func (*planCommand) Help() string {
	return `It reads no records. Compaction and transactions leave offsets unused, so there may be fewer records than offsets.

	karrow plan -b localhost:9092 -t orders --from 2026-12-24 --until 2026-12-25`
}

func (c *planCommand) Run(ctx context.Context, proc *process) error {
	job, err := c.Query.job(proc, false)
	if err != nil {
		return err
	}
	columns, err := converter.New(job.query.Convert)
	if err != nil {
		return err
	}
	source, err := job.open(c.Query.Reading.Memory)
	if err != nil {
		return err
	}
	defer source.Close()
	plan, err := source.Plan(ctx, job.query)
	if err != nil {
		return withSuggestion(ctx, source, err)
	}

	describe := planText
	if c.Format == format.JSONL {
		describe = planJSON
	}
	text, err := describe(plan, columns.Schema())
	if err != nil {
		return err
	}
	_, err = destination.Stdout(proc.stdout).Write(text)
	return err
}

func planText(plan batch.Plan, schema *arrow.Schema) ([]byte, error) {
	var text bytes.Buffer
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(plan.Ranges) > 0 {
		fmt.Fprintln(w, "topic\tpartition\tfrom\tuntil\toffsets")
		for _, r := range plan.Ranges {
			fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\n", safetext.String(r.Topic), r.Partition, r.From, r.Until, r.Size())
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Offsets: %s, in %s of %s\n", humanize.Comma(plan.Offsets()),
		english.Plural(len(plan.Ranges), "range", ""), english.Plural(len(plan.End), "partition", ""))
	for _, gap := range plan.Gaps {
		fmt.Fprintln(w, "Gap:", safetext.String(gap.String()))
	}
	for _, note := range planNotes(plan) {
		fmt.Fprintln(w, "Note:", safetext.String(note))
	}
	fmt.Fprintln(w, "\nSchema:")
	for _, field := range schema.Fields() {
		fmt.Fprintf(w, "  %s\t%s\n", safetext.String(field.Name), safetext.String(field.Type.String()))
	}
	err := w.Flush()
	return text.Bytes(), err
}

func planJSON(plan batch.Plan, schema *arrow.Schema) ([]byte, error) {
	type column struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
	report := struct {
		batch.Plan
		Offsets int64    `json:"offsets"`
		Schema  []column `json:"schema"`
	}{Plan: plan, Offsets: plan.Offsets()}
	for _, field := range schema.Fields() {
		report.Schema = append(report.Schema, column{field.Name, field.Type.String()})
	}
	line, err := json.Marshal(report)
	// What JSON leaves unescaped can only be inside a string, where these escapes mean the same.
	return append(safetext.Append(nil, string(line)), '\n'), err
}
