package converter

import (
	"context"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

var errNotUTF8 = discreet.New("not valid UTF-8; read it raw to get its bytes")

// String decodes UTF-8 text, without copying it. Other bytes are a bad record.
func String() Decoder { return stringDecoder{} }

type stringDecoder struct{}

func (stringDecoder) Name() string { return "string" }

func (stringDecoder) Type() arrow.DataType { return arrow.BinaryTypes.String }

func (stringDecoder) Decode(_ context.Context, input Input) (arrow.Array, []Reject, error) {
	var rejects []Reject
	for row := range input.Data.Len() {
		if !utf8.Valid(input.Data.Value(row)) && input.Data.IsValid(row) {
			rejects = append(rejects, Reject{Row: row, Err: errNotUTF8})
		}
	}
	if rejects != nil {
		return textWithout(input, rejects), rejects, nil
	}
	binary := input.Data.Data()
	text := array.NewData(arrow.BinaryTypes.String, binary.Len(), binary.Buffers(), nil, input.Data.NullN(), binary.Offset())
	defer text.Release()
	return array.NewStringData(text), nil, nil
}

func textWithout(input Input, rejects []Reject) arrow.Array {
	text := array.NewStringBuilder(input.Allocator)
	defer text.Release()
	for row := range input.Data.Len() {
		if rejected := len(rejects) > 0 && rejects[0].Row == row; rejected {
			rejects = rejects[1:]
			text.AppendNull()
		} else if input.Data.IsNull(row) {
			text.AppendNull()
		} else {
			text.Append(input.Data.ValueString(row))
		}
	}
	return text.NewArray()
}
