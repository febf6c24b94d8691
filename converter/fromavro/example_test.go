package fromavro_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromavro"
)

// A decoder usually goes into converter.Options, but works on any binary column.
func Example() {
	decoder, err := fromavro.New(`{"type":"record","name":"Order","fields":[
		{"name":"id","type":"long"}, {"name":"note","type":["null","string"]}]}`, fromavro.Options{})
	if err != nil {
		log.Fatal(err)
	}
	values := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	values.AppendStringValues([]string{"\x0e\x02\x08gift", "\x10\x00"}, nil)

	column, _, err := decoder.Decode(context.Background(), converter.Input{Data: values.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	if err != nil {
		log.Fatal(err)
	}
	defer column.Release()
	fmt.Println(ddl.Format(decoder.Type()))
	fmt.Println(column)
	// Output:
	// id BIGINT, note STRING
	// {[7 8] ["gift" (null)]}
}
