package converter

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Decoder turns a binary column into a typed one. It must be safe for
// concurrent use.
type Decoder interface {
	// Type is the type of every column that Decode returns.
	Type() arrow.DataType
	// Decode returns a column of the input's length, which the caller owns. Null
	// stays null. Rows that cannot be decoded are null too, and are listed in
	// order. An error is a failure of the decoder, never of a record.
	Decode(ctx context.Context, input Input) (arrow.Array, []Reject, error)
}

// Input is what a [Decoder] works on. It is borrowed for the call.
type Input struct {
	// Data is the keys or the values. It may be a slice of a larger array.
	Data *array.Binary
	// IsKey says which of the two.
	IsKey bool
	// Topic is the topic of all the rows.
	Topic string
	// Headers is the headers column, for a [HeaderReader]; otherwise nil.
	Headers *array.List
	// Rescue allows a decoder to give a row with a null for a field that does not fit.
	// It then lists a [Reject] that is Rescued for each such field.
	Rescue bool
	// Allocator is for the decoded column.
	Allocator memory.Allocator

	_ [0]func() // not comparable, so that any field can be added
}

// Reject is a row that a [Decoder] could not decode.
type Reject struct {
	Row int
	// Path is the field at fault, such as user.tags[2]; empty for the whole record.
	Path string
	Err  error
	// Rescued says that only this field is null, and Text is what it held: a string's
	// contents, or any other value as JSON. See [Input.Rescue].
	Rescued bool
	Text    string
}

// HeaderReader is a [Decoder] that needs [Input.Headers].
type HeaderReader interface {
	Decoder
	// ReadsHeaders only marks the type.
	ReadsHeaders()
}

// Named is a [Decoder] that names its format. An export stores the name beside the
// type, and refuses a later run that would decode otherwise.
type Named interface {
	Decoder
	// Name is short, such as "json", and never changes.
	Name() string
}

// RecordTyper is a [Decoder] that can tell the types of events apart, for
// [Options.RecordTypes] and [Options.WithRecordType].
type RecordTyper interface {
	Decoder
	// RecordTypes gives each row the full name of the type that it was written as. That is
	// empty for a null, for a type without a name, and for the rows that it rejects.
	RecordTypes(ctx context.Context, input Input) ([]string, []Reject, error)
}

// Learner is a [Decoder] whose type comes from the records, as with inferred
// JSON or a schema registry. Its own Type is nil, and its Decode is given no records,
// unless it wraps that of one of karrow's learners, which then decodes with the learnt type.
//
// Planning surveys the records first. The type that results is part of the plan,
// so it must hold all that decoding depends on, in field metadata if need be.
type Learner interface {
	Decoder
	// Survey starts from a type that an earlier survey gave, or from nil. For a value
	// that is to be flattened, a struct without fields takes the place of nil.
	Survey(known arrow.DataType) Survey
	// WithType returns a decoder for a type that a survey gave. If a record has a
	// field that the type lacks, its Decode fails with a [NewFieldError]. Where the
	// survey gave nil it is given a struct without fields, and only its rejects count.
	WithType(learnt arrow.DataType) (Decoder, error)
}

// Survey works out the type of a [Learner]'s column.
type Survey interface {
	// Observe takes note of records, and passes over bad ones. It must be safe for
	// concurrent use, and the outcome must not depend on the order of the calls.
	Observe(ctx context.Context, input Input) error
	// Type is the known type with nullable fields added, and nothing else changed,
	// except that karrow's own surveys widen numbers under [Widen].
	// It is nil if no type was known and no record has shown one. Surveying the same
	// records again, starting from this type, must change nothing.
	Type(ctx context.Context) (arrow.DataType, error)
}

// NewFieldError stops a read whose schema is already fixed, where going on
// would drop a field silently.
type NewFieldError struct{ Path string }

func (e *NewFieldError) Error() string {
	return fmt.Sprintf("the records have a field %q that was not there when the schema was fixed; plan again to include it", e.Path)
}
