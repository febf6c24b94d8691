package fromproto_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromproto"
)

// A decoder usually goes into converter.Options, but works on any binary column.
func Example() {
	message, err := fromproto.Load("testdata/everything.proto", "test.Tags")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := fromproto.New(message, fromproto.Options{})
	if err != nil {
		log.Fatal(err)
	}
	values := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	values.AppendStringValues([]string{"\x0a\x03new\x0a\x04gift", ""}, nil)

	column, _, err := decoder.Decode(context.Background(), converter.Input{Data: values.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	if err != nil {
		log.Fatal(err)
	}
	defer column.Release()
	fmt.Println(ddl.Format(decoder.Type()))
	fmt.Println(column.(*array.Struct).Field(0))
	// Output:
	// names ARRAY<STRING>, values MAP<STRING, BINARY>
	// [["new" "gift"] []]
}
