package converter

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrUnknownSchema is the cause of a bad record whose schema its registry does not have. Unlike others, it may pass.
var ErrUnknownSchema = errors.New("the record's schema is not known")

// BadRecordError reports a record whose key or value could not be decoded.
type BadRecordError struct {
	Topic     string
	Partition int32
	Offset    int64
	// Column is "key", "value" or "header".
	Column string
	// Path is the field at fault, or empty for the whole record.
	Path string
	Err  error

	// The record as it was, in memory of its own. All of it is there for
	// [Options.OnSkip] and [Options.Decide]; otherwise, only the columns that were read.
	Key, Value    []byte
	Timestamp     time.Time
	TimestampType int32
	Headers       []Header
	// Withheld says that they are left out, as [Options.Confidential] asks.
	Withheld bool
}

func (e *BadRecordError) Error() string {
	return fmt.Sprintf("bad record in %s-%d at offset %d: %s", e.Topic, e.Partition, e.Offset, e.Reason())
}

// Reason names the field and the cause, as the error column does.
func (e *BadRecordError) Reason() string {
	place := e.Column
	if e.Path != "" && e.Path[0] != '[' {
		place += "."
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s%s: %v", place, e.Path, e.Err), "\uFFFD")
}

func (e *BadRecordError) Unwrap() error { return e.Err }
