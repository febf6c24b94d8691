package registry_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/registry"
)

// This picks fields from records of two schemas. To keep every field, put
// client.Decoder() into a query's converter.Options instead.
func ExampleClient_DecoderFor() {
	server := srfake.New()
	server.SeedSchema("orders-value", 1, 1, sr.Schema{Schema: `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}`})
	server.SeedSchema("orders-value", 2, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Order { int64 id = 1; string note = 2; }`})

	client, err := registry.New(registry.Config{URL: server.URL()})
	if err != nil {
		log.Fatal(err)
	}
	wanted, err := ddl.Parse("id BIGINT, note STRING")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := client.DecoderFor(wanted)
	if err != nil {
		log.Fatal(err)
	}
	values := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	values.AppendStringValues([]string{"\x00\x00\x00\x00\x01\x0e", "\x00\x00\x00\x00\x02\x00\x08\x08\x12\x04gift"}, nil)

	column, _, err := decoder.Decode(context.Background(), converter.Input{Data: values.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	if err != nil {
		log.Fatal(err)
	}
	defer column.Release()
	server.Close()
	fmt.Println(column)
	// Output: {[7 8] [(null) "gift"]}
}
