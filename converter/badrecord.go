package converter

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/columns"
	"github.com/karrow-go/karrow/offsetrange"
)

// BadRecordError reports a record whose key or value could not be decoded.
type BadRecordError struct {
	offsetrange.TopicPartition
	Offset int64
	// Column is "key" or "value".
	Column string
	// Path is the field at fault, or empty for the whole record.
	Path string
	Err  error

	// The record as it was, in memory of its own. All of it is there for
	// [Options.OnSkip]; otherwise, only the columns that were read.
	Key, Value []byte
	Timestamp  time.Time
	Headers    []Header
}

func (e *BadRecordError) Error() string {
	return fmt.Sprintf("bad record in %v at offset %d: %s", e.TopicPartition, e.Offset, e.Reason())
}

// Reason names the field and the cause, as the error column does.
func (e *BadRecordError) Reason() string {
	return fault{e.Column, Reject{Path: e.Path, Err: e.Err}}.reason()
}

func (e *BadRecordError) Unwrap() error { return e.Err }

// fault is a reject of the key's or the value's decoder.
type fault struct {
	column string
	Reject
}

func (f fault) reason() string {
	place := f.column
	if f.Path != "" && f.Path[0] != '[' {
		place += "."
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s%s: %v", place, f.Path, f.Err), "\uFFFD")
}

func (f fault) describe(raw *rowBatch) *BadRecordError {
	row := raw.at(f.Row)
	bad := &BadRecordError{
		TopicPartition: offsetrange.TopicPartition{Topic: strings.Clone(row.Topic()), Partition: row.Partition()},
		Offset:         row.Offset(), Column: f.column, Path: f.Path, Err: f.Err,
		Key: bytes.Clone(row.Key()), Value: bytes.Clone(row.Value()), Headers: row.Headers(),
	}
	bad.Timestamp, _ = row.Timestamp()
	for i, header := range bad.Headers {
		first, _ := raw.headers.ValueOffsets(f.Row)
		if key, altered := columns.RawHeaderKey(raw.record, int(first)+i); altered {
			header.Key = key
		}
		bad.Headers[i] = Header{strings.Clone(header.Key), bytes.Clone(header.Value)}
	}
	return bad
}
