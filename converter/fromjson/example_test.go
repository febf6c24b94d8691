package fromjson_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
)

// A decoder usually goes into converter.Options, but works on any binary column.
func Example() {
	decoder, err := fromjson.New(ddl.MustParse("id BIGINT, tags ARRAY<STRING>"), fromjson.Options{})
	if err != nil {
		log.Fatal(err)
	}
	values := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	values.AppendStringValues([]string{`{"id":"7","tags":["new"],"extra":1}`, `{"id":7.5}`}, nil)

	column, rejects, err := decoder.Decode(context.Background(), converter.Input{Data: values.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	if err != nil {
		log.Fatal(err)
	}
	defer column.Release()
	fmt.Println(column)
	fmt.Println(rejects[0].Row, rejects[0].Path, rejects[0].Err)
	// Output:
	// {[7 (null)] [["new"] (null)]}
	// 1 id cannot read 7.5 as BIGINT: digits would be lost
}
