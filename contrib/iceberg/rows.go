package iceberg

import (
	"context"
	"errors"
	"fmt"

	arrow18 "github.com/apache/arrow-go/v18/arrow"
	array18 "github.com/apache/arrow-go/v18/arrow/array"
	memory18 "github.com/apache/arrow-go/v18/arrow/memory"
	parquet18 "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

// rowReader reads a table's files by position, whatever has been deleted of them.
type rowReader struct {
	table *table.Table
	files iceio.IO
	*keying
}

func (r rowReader) each(ctx context.Context, scan *table.Scan, task table.FileScanTask, take func(arrow18.RecordBatch) error) error {
	_, batches, err := scan.ReadTasks(ctx, []table.FileScanTask{task})
	if err != nil {
		return err
	}
	for batch, err := range batches {
		if err != nil {
			return err
		}
		err = take(batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

func (r rowReader) eachFact(ctx context.Context, file ice.DataFile, take func(facts) error) error {
	var names []string
	for _, id := range r.fieldIDs() {
		name, _ := r.table.Schema().FindColumnName(id)
		names = append(names, name)
	}
	scan := r.table.Scan(table.WithSelectedFields(names...), table.WithMaxConcurrency(1), table.WithArrowBatchSize(8192))
	projection, err := scan.Projection()
	if err != nil {
		return err
	}
	return r.each(ctx, scan, table.FileScanTask{File: file, Length: file.FileSizeBytes()}, func(batch arrow18.RecordBatch) error {
		reader := r.readerOf(func(id int) cells { return cellsRead(projection.Fields(), batch.Column, id) })
		for row := range int(batch.NumRows()) {
			if err := take(reader.at(row)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r rowReader) openParquet(path string) (*parquet18.Reader, error) {
	file, err := r.files.Open(path)
	if err != nil {
		return nil, err
	}
	reader, err := parquet18.NewParquetReader(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return reader, nil
}

// deletedIn reads the position deletes of the files that have IDs.
func (r rowReader) deletedIn(ctx context.Context, tasks []table.FileScanTask, ids map[string]int64) (positions, error) {
	deleted, isRead := positions{}, map[string]bool{}
	for _, task := range tasks {
		for _, file := range task.DeleteFiles {
			if isRead[file.FilePath()] {
				continue
			}
			isRead[file.FilePath()] = true
			if err := r.readDeletes(ctx, file.FilePath(), ids, deleted); err != nil {
				return nil, fmt.Errorf("reading %s: %w", file.FilePath(), err)
			}
		}
	}
	return deleted, nil
}

func (r rowReader) readDeletes(ctx context.Context, path string, ids map[string]int64, deleted positions) error {
	file, err := r.openParquet(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := pqarrow.NewFileReader(file, pqarrow.ArrowReadProperties{BatchSize: 8192}, memory18.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, []int{0, 1}, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		paths := batches.RecordBatch().Column(0)
		offsets, ok := batches.RecordBatch().Column(1).(*array18.Int64)
		if !ok {
			return errors.New("it has no positions")
		}
		for row := range paths.Len() {
			if id, isWanted := ids[paths.ValueStr(row)]; isWanted {
				deleted.add(spot{id, offsets.Value(row)})
			}
		}
	}
	return batches.Err()
}

// heldRow is a row in memory.
type heldRow struct {
	columns []arrow18.Array
	row     int64
}

// fetch reads only the row groups that have wanted rows, which are in order.
func (r rowReader) fetch(ctx context.Context, file ice.DataFile, wanted []spot, into map[spot]heldRow) error {
	reader, err := r.openParquet(file.FilePath())
	if err != nil {
		return err
	}
	defer reader.Close()
	scan := r.table.Scan(table.WithMaxConcurrency(1), table.WithArrowBatchSize(1024))
	first := int64(0)
	for group := 0; group < reader.NumRowGroups() && len(wanted) > 0; group++ {
		meta := reader.MetaData().RowGroup(group)
		at := first
		first += meta.NumRows()
		if wanted[0].position >= first {
			continue
		}
		chunk, err := meta.ColumnChunk(0)
		if err != nil {
			return err
		}
		start := chunk.DataPageOffset()
		if chunk.HasDictionaryPage() && chunk.DictionaryPageOffset() > 0 {
			start = chunk.DictionaryPageOffset()
		}
		task := table.FileScanTask{File: file, Start: start, Length: meta.TotalCompressedSize()}
		err = r.each(ctx, scan, task, func(batch arrow18.RecordBatch) error {
			var rows []heldRow
			for _, s := range wanted {
				if s.position >= at+batch.NumRows() {
					break
				}
				rows = append(rows, heldRow{batch.Columns(), s.position - at})
			}
			copied, err := copyRows(int(batch.NumCols()), len(rows), func(row, _ int) heldRow { return rows[row] })
			for i, s := range wanted[:len(rows)] {
				into[s] = heldRow{copied, int64(i)}
			}
			at, wanted = at+batch.NumRows(), wanted[len(rows):]
			return err
		})
		if err != nil {
			return err
		}
		if at != first {
			return fmt.Errorf("row group %d of %s ends at row %d, and not at %d", group, file.FilePath(), at, first)
		}
	}
	if len(wanted) > 0 {
		return fmt.Errorf("%s has no row %d", file.FilePath(), wanted[0].position)
	}
	return nil
}

// copyRows takes each cell from a row of its own. The result is left to the garbage collector.
func copyRows(columnCount, rows int, from func(row, column int) heldRow) (copied []arrow18.Array, _ error) {
	for column := 0; column < columnCount && rows > 0; column++ {
		pieces := make([]arrow18.Array, rows)
		for row := range pieces {
			held := from(row, column)
			pieces[row] = array18.NewSlice(held.columns[column], held.row, held.row+1)
		}
		joined, err := array18.Concatenate(pieces, memory18.NewGoAllocator())
		if err != nil {
			return nil, err
		}
		copied = append(copied, joined)
	}
	return copied, nil
}
