package karrowio

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// encodeRecord writes an Arrow IPC stream, which any Arrow library can read.
func encodeRecord(record arrow.Record) ([]byte, error) {
	var stream bytes.Buffer
	stream.Grow(encodedSize(record))
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	var err error
	if record.NumRows() > 0 { // the writer fails on empty slices of nested columns
		err = writer.Write(record)
	}
	err = errors.Join(err, writer.Close())
	return stream.Bytes(), err
}

// encodedSize is seldom too small, so that the stream is not copied as it grows.
func encodedSize(record arrow.Record) int {
	const metadataPerColumn, mostAtOnce = 1 << 10, 4 << 20 // A slice reports the size of its whole array.
	var size uint64
	for _, column := range record.Columns() {
		size += column.Data().SizeInBytes() + metadataPerColumn
	}
	return int(min(size, mostAtOnce))
}

func decodeRecord(stream []byte) (arrow.Record, error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, fmt.Errorf("decoding an Arrow batch: %w", err)
	}
	defer reader.Release()
	if reader.Next() {
		reader.Record().Retain()
		return reader.Record(), nil
	}
	if reader.Err() != nil {
		return nil, fmt.Errorf("decoding an Arrow batch: %w", reader.Err())
	}
	empty := array.NewRecordBuilder(memory.DefaultAllocator, reader.Schema())
	defer empty.Release()
	return empty.NewRecord(), nil
}

func encodeJSON(value beam.T) ([]byte, error) { return json.Marshal(value) }

func decodeJSON(t reflect.Type, text []byte) (beam.T, error) {
	value := reflect.New(t)
	err := json.Unmarshal(text, value.Interface())
	return value.Elem().Interface(), err
}
