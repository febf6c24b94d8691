package stages

import (
	"bytes"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// fault is a reject of the key's or the value's decoder.
type fault struct {
	column string
	converter.Reject
}

func (f fault) reason() string {
	return (&converter.BadRecordError{Column: f.column, Path: f.Path, Err: f.Err}).Reason()
}

func rowsOf(raw arrow.Record) []converter.Row { return slices.Collect(converter.Rows(raw)) }

func (f fault) describe(rows []converter.Row) *converter.BadRecordError {
	row := rows[f.Row]
	raw, _ := row.Batch()
	bad := &converter.BadRecordError{
		Topic: strings.Clone(row.Topic()), Partition: row.Partition(),
		Offset: row.Offset(), Column: f.column, Path: f.Path, Err: f.Err,
		Key: bytes.Clone(row.Key()), Value: bytes.Clone(row.Value()), Headers: row.Headers(),
	}
	bad.Timestamp, _ = row.Timestamp()
	for i, header := range bad.Headers {
		first, _ := columns.Named[*array.List](raw, columns.Headers).ValueOffsets(f.Row)
		if key, altered := columns.RawHeaderKey(raw, int(first)+i); altered {
			header.Key = key
		}
		bad.Headers[i] = converter.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)}
	}
	return bad
}
