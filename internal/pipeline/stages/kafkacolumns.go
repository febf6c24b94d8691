package stages

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/kafka/columns"
)

var kafkaFields = columns.Fields()

// lastSchema spares the readers of a thousand partitions a schema each.
var lastSchema atomic.Pointer[arrow.Schema]

// kafkaSchema describes some of Kafka's own columns.
func kafkaSchema(names []string) *arrow.Schema {
	if last := lastSchema.Load(); last != nil && hasColumns(last, names) {
		return last
	}
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = kafkaFields[slices.IndexFunc(kafkaFields, func(field arrow.Field) bool { return field.Name == name })]
	}
	schema := arrow.NewSchema(fields, nil)
	lastSchema.Store(schema)
	return schema
}

func hasColumns(schema *arrow.Schema, names []string) bool {
	same := schema.NumFields() == len(names)
	for i := 0; same && i < len(names); i++ {
		same = schema.Field(i).Name == names[i]
	}
	return same
}
