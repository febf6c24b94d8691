package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/cli/format"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
)

var writerSuite = suite{name: "writer", about: "Arrow to Parquet and text, one core", run: runWriter, brokerless: true}

//go:embed writerpeer.py
var writerPeerScript string

// writeCost is what one writer spent on all batches.
type writeCost struct {
	CPU   time.Duration
	Bytes int64
}

func runWriter(ctx context.Context, l *lab) (err error) {
	dir, err := os.MkdirTemp("", "karrow-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	report := table{{"CPU, ns a record", "Parquet", "pyarrow", "CPU ratio", "bytes a record", "pyarrow's", "size ratio", "jsonl", "csv"}}
	for _, input := range writerInputs {
		log.Printf("measuring %s", input.title)
		batches, err := input.batches(ctx, l)
		if err != nil {
			return err
		}
		cells, err := l.raceWriters(ctx, dir, input.title, batches)
		if err != nil {
			return fmt.Errorf("%s: %w", input.title, err)
		}
		report.add(cells...)
	}
	report.print()
	return nil
}

// raceWriters has pyarrow check karrow's file, then times the writers in turns. It returns a row of the report.
func (l *lab) raceWriters(ctx context.Context, dir, title string, batches []arrow.Record) ([]string, error) {
	stream, file := filepath.Join(dir, "batches.arrows"), filepath.Join(dir, "karrow.parquet")
	if err := errors.Join(writeFile(stream, format.Arrow, batches), writeFile(file, format.Parquet, batches)); err != nil {
		return nil, err
	}
	if _, err := timePyarrow(ctx, stream, file); err != nil {
		return nil, err
	}
	var ours, theirs, jsonl, csv []result
	var ourBytes, theirBytes int64
	for range l.rounds {
		peer, peerErr := timePyarrow(ctx, stream)
		parquet, parquetErr := timeFormat(format.Parquet, batches)
		lines, linesErr := timeFormat(format.JSONL, batches)
		fields, fieldsErr := timeFormat(format.CSV, batches)
		if err := errors.Join(peerErr, parquetErr, linesErr, fieldsErr); err != nil {
			return nil, err
		}
		ours, theirs = append(ours, result{CPU: parquet.CPU}), append(theirs, result{CPU: peer.CPU})
		jsonl, csv = append(jsonl, result{CPU: lines.CPU}), append(csv, result{CPU: fields.CPU})
		ourBytes, theirBytes = parquet.Bytes, peer.Bytes
	}
	var rows int64
	for _, batch := range batches {
		rows += batch.NumRows()
	}
	cpu := func(runs []result) string { return perRow(summarize(runs).CPU, rows) }
	size := func(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/float64(rows)) }
	return []string{
		title, cpu(ours), cpu(theirs), atLeast(ratio(summarize(theirs).CPU, summarize(ours).CPU), 1),
		size(ourBytes), size(theirBytes), atMost(float64(ourBytes)/float64(theirBytes), 1), cpu(jsonl), cpu(csv),
	}, nil
}

func timePyarrow(ctx context.Context, stream string, toCheck ...string) (cost writeCost, err error) {
	python, err := pyenv.Python(ctx)
	if err != nil {
		return cost, err
	}
	peer := exec.CommandContext(ctx, python, append([]string{"-c", writerPeerScript, stream}, toCheck...)...)
	peer.Stderr = os.Stderr
	answer, err := peer.Output()
	if err != nil {
		return cost, fmt.Errorf("pyarrow: %w", err)
	}
	return cost, json.Unmarshal(answer, &cost)
}

// timeFormat times a second pass, as the peer does.
func timeFormat(name format.Name, batches []arrow.Record) (writeCost, error) {
	runtime.GC()
	if err := writeFormat(io.Discard, name, batches); err != nil {
		return writeCost{}, err
	}
	var size byteCounter
	cost, err := timed(0, func() error { return writeFormat(&size, name, batches) })
	return writeCost{CPU: cost.CPU, Bytes: int64(size)}, err
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func writeFile(path string, name format.Name, batches []arrow.Record) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writeFormat(file, name, batches), file.Close())
}

func writeFormat(out io.Writer, name format.Name, batches []arrow.Record) error {
	const exportRowGroupBytes = 128 << 20
	writer, err := format.New(name, out, batches[0].Schema(), format.Options{Parquet: parquetfile.Options{RowGroupBytes: exportRowGroupBytes}})
	if err != nil {
		return err
	}
	for _, batch := range batches {
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	return writer.Close()
}
