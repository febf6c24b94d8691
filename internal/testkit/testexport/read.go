// Package testexport reads destinations back, as a plain reader would.
package testexport

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
)

// Row is a row or a dead letter, as JSON gives it.
type Row map[string]any

// Place is where a record was in its topic.
type Place struct{ Partition, Offset int64 }

// Files lists what a glob for Parquet files finds.
func Files(t *testing.T, store export.Store) []string {
	t.Helper()
	return slices.DeleteFunc(Names(t, store, ""), func(name string) bool { return path.Ext(name) != ".parquet" })
}

// FileRows reads one Parquet file.
func FileRows(t *testing.T, store export.Store, name string) []Row {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // Arrow panics if it is cancelled, as it is in a cleanup.
	table, err := pqarrow.ReadTable(ctx, strings.NewReader(Text(t, store, name)), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err, name)
	var lines bytes.Buffer
	for batches := array.NewTableReader(table, 0); batches.Next(); {
		require.NoError(t, array.RecordToJSON(batches.Record(), &lines))
	}
	return parse(t, lines.String())
}

// Rows reads every Parquet file.
func Rows(t *testing.T, store export.Store) (rows []Row) {
	t.Helper()
	for _, name := range Files(t, store) {
		rows = append(rows, FileRows(t, store, name)...)
	}
	return rows
}

// DeadLetters reads every dead-letter file.
func DeadLetters(t *testing.T, store export.Store) (letters []Row) {
	t.Helper()
	for _, name := range Names(t, store, "") {
		if path.Ext(name) == ".jsonl" {
			letters = append(letters, parse(t, Text(t, store, name))...)
		}
	}
	return letters
}

func parse(t *testing.T, lines string) (rows []Row) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row Row
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

// Places gives the rows' places in order, with any repeats.
func Places(rows []Row) (places []Place) {
	for _, row := range rows {
		partition, _ := cmp.Or(row["partition"], row["kafka_partition"]).(float64)
		offset, _ := cmp.Or(row["offset"], row["kafka_offset"]).(float64)
		places = append(places, Place{int64(partition), int64(offset)})
	}
	slices.SortFunc(places, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return places
}

// FirstOffsets gives the places of so many records in each partition.
func FirstOffsets(counts ...int) (places []Place) {
	for partition, count := range counts {
		for offset := range count {
			places = append(places, Place{int64(partition), int64(offset)})
		}
	}
	return places
}
