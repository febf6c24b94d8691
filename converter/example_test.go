package converter_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
)

// longs decodes what Kafka's LongSerializer writes.
type longs struct{}

func (longs) Type() arrow.DataType { return arrow.PrimitiveTypes.Int64 }

func (longs) Decode(_ context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	column := array.NewInt64Builder(input.Allocator)
	defer column.Release()
	var rejects []converter.Reject
	for row := range input.Data.Len() {
		switch data := input.Data.Value(row); {
		case input.Data.IsNull(row):
			column.AppendNull()
		case len(data) != 8:
			column.AppendNull()
			rejects = append(rejects, converter.Reject{Row: row, Err: fmt.Errorf("%d bytes are not a long", len(data))})
		default:
			column.Append(int64(binary.BigEndian.Uint64(data)))
		}
	}
	return column.NewArray(), rejects, nil
}

// A decoder of your own goes into Options.Key or Options.Value like any other.
func ExampleDecoder() {
	var decoder converter.Decoder = longs{}

	keys := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	keys.AppendValues([][]byte{binary.BigEndian.AppendUint64(nil, 42), []byte("42")}, nil)
	column, rejects, err := decoder.Decode(context.Background(), converter.Input{Data: keys.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	if err != nil {
		log.Fatal(err)
	}
	defer column.Release()
	fmt.Println(column, rejects[0].Err)
	// Output: [42 (null)] 2 bytes are not a long
}
