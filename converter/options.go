package converter

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// Options chooses rows and columns. The zero value gives all but headers, undecoded.
//
// A path is a column as the result names it, with dots before nested fields, and
// double quotes or backticks around odd names. It passes through lists.
type Options struct {
	// Columns keeps only these, in this order, by the names that they have in the
	// result. A path keeps a struct with only that field. What is left out costs nothing.
	Columns []string
	// Headers adds the headers column (Spark's includeHeaders).
	Headers bool

	// Key and Value decode their column; nil leaves it binary.
	Key, Value Decoder
	// KeyWrappers and ValueWrappers are taken off before that, the outermost first. If one
	// of the value's splits, each payload gets a row, with the column index, as with Explode.
	KeyWrappers, ValueWrappers []Wrapper
	// Flatten makes the value's fields top-level columns. Ours follow them, with
	// the prefix kafka_, and kafka_tombstone tells a null value from an empty one.
	Flatten bool
	// CDC reads values as change events. Each becomes its table's row, with [CDCOp] and
	// the like, and with Connect's logical types. A tombstone gives no row. The value
	// needs one of karrow's decoders, and a type that it was given is the table's.
	CDC ChangeFormat
	// CDCPlaceholder is the connector's unavailable.value.placeholder. Default [DefaultPlaceholder].
	CDCPlaceholder string
	// Types is what surveys have learnt for decoders that are a [Learner]. Set it
	// from a plan to read the plan's ranges with package reader. In a query, it
	// is where the survey starts.
	Types Types

	// Hint is a struct, as from ddl.Parse, that fixes the types of some fields of the
	// value. Its [Learner] learns the others, also within the hint's own structs.
	Hint arrow.DataType
	// OnTypeChange says whether a stored column may become a wider number.
	OnTypeChange TypeChange

	// OnBadRecord says what becomes of a record that cannot be decoded.
	OnBadRecord Policy
	// OnSkip is told of each record that [Skip] leaves out. It is called from
	// Next, in each partition's order, and may keep its argument.
	OnSkip func(*BadRecordError)
	// Decide is asked before [Skip] leaves a record out, and is called as OnSkip is. An
	// error ends the read before the record's batch, so a micro-batch cannot be committed.
	// Return that of a failed write to a dead-letter table, or the argument to refuse it.
	Decide func(context.Context, *BadRecordError) error

	// RecordTypes keeps only the values of these types, and decodes no others. A name may
	// lack its namespace, unless it starts with a dot. A dot alone keeps what has no type, as tombstones.
	RecordTypes []string
	// WithRecordType adds the column record_type: the full name of the value's type.
	// Both need a [RecordTyper].
	WithRecordType bool
	// HeaderColumns makes columns of the last header of each of these names. A nil
	// type is text. Any other reads the header's text as a JSON string would be read.
	HeaderColumns []arrow.Field
	// Explode is the path of a list. Each element gets a row, with the column index,
	// which counts a record's rows from 0. Lists on the way there are exploded too.
	// A record's rows are in one batch, whatever its limits.
	Explode string
	// Where keeps the rows for which this SQL condition is true. It sees exploded
	// rows, with the fields that are then left out or masked.
	Where string
	// WhereZone is the zone of its dates and times that name none. Default UTC.
	WhereZone *time.Location
	// Drop removes the fields at these paths.
	Drop []string
	// Mask replaces each value at or below these paths by the HMAC-SHA256 of its text
	// under MaskKey, in hex. Null stays null.
	Mask    []string
	MaskKey []byte
	// Confidential keeps records out of errors, raw_key, raw_value, dead letters and
	// temporary files. Drop and Mask imply it.
	Confidential bool
	// Transform comes last. It may be nil.
	Transform *Transform
	// OnMissingField, if set, is told of each path in Explode, Where, Drop or Mask that a
	// learnt type lacks, which is otherwise a mistake. Streams and exports without an
	// end always allow those, and tell each once: by default, to the cluster's logger.
	OnMissingField func(MissingField)
}

// Policy is what to do with a bad record.
type Policy int

const (
	// Fail ends the read with a [BadRecordError], after the rows before it.
	Fail Policy = iota
	// Keep gives the row a null for what could not be decoded, and adds the columns
	// error and raw_value (and raw_key, if keys are decoded), null for good rows.
	Keep
	// Skip leaves the row out, and counts it.
	Skip
	// Rescue makes only the field that does not fit null, and adds the column rescued: a
	// map from each such path to its text, null for good rows. A key or value that
	// cannot be taken apart is there whole; as base64(PATH), if it is not text.
	Rescue
)
