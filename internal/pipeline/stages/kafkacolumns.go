package stages

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/kafka/columns"
)

var kafkaFields = columns.Fields()

// kafkaSchema describes some of Kafka's own columns.
func kafkaSchema(names []string) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = kafkaFields[slices.IndexFunc(kafkaFields, func(field arrow.Field) bool { return field.Name == name })]
	}
	return arrow.NewSchema(fields, nil)
}
