package arrowv18_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/contrib/arrowv18"
)

func ExampleReader() {
	// Any v17 reader will do. Usually it is the rows of batch.Source.Read.
	schema := arrow17.NewSchema([]arrow17.Field{{Name: "offset", Type: arrow17.PrimitiveTypes.Int64}}, nil)
	rows := array17.NewJSONReader(strings.NewReader(`{"offset": 7} {"offset": 8}`), schema, array17.WithChunk(-1))
	defer rows.Release()

	batches, err := arrowv18.Reader(rows)
	if err != nil {
		log.Print(err)
		return
	}
	defer batches.Release()
	for batches.Next() {
		fmt.Println(batches.RecordBatch().Column(0).(*array.Int64).Int64Values())
	}
	if err := batches.Err(); err != nil {
		log.Print(err)
	}
	// Output: [7 8]
}
