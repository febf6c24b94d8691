// Package columns writes Kafka's records straight into Arrow buffers.
package columns

import "github.com/apache/arrow/go/v17/arrow"

// The names of Kafka's columns, which are Spark's.
const (
	Key           = "key"
	Value         = "value"
	Topic         = "topic"
	Partition     = "partition"
	Offset        = "offset"
	Timestamp     = "timestamp"
	TimestampType = "timestampType"
	Headers       = "headers"
)

const maxColumns = 8

var (
	timestampType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	headerType    = arrow.StructOf(field(Key, arrow.BinaryTypes.String), field(Value, arrow.BinaryTypes.Binary))
	headersType   = arrow.ListOf(headerType)
)

// Fields lists all the columns in order. As in Spark, each is declared nullable.
func Fields() []arrow.Field {
	return []arrow.Field{
		field(Key, arrow.BinaryTypes.Binary),
		field(Value, arrow.BinaryTypes.Binary),
		field(Topic, arrow.BinaryTypes.String),
		field(Partition, arrow.PrimitiveTypes.Int32),
		field(Offset, arrow.PrimitiveTypes.Int64),
		field(Timestamp, timestampType),
		field(TimestampType, arrow.PrimitiveTypes.Int32),
		field(Headers, headersType),
	}
}

func field(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}
