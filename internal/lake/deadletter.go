package lake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/offsetrange"
)

// DeadLetter is a line of a dead-letter file. Its bytes are in base64, or null.
type DeadLetter struct {
	offsetrange.TopicPartition
	Offset    int64              `json:"offset"`
	Timestamp *int64             `json:"timestampMs"`
	Reason    string             `json:"reason"`
	Key       []byte             `json:"key"`
	Value     []byte             `json:"value"`
	Headers   []deadLetterHeader `json:"headers"`
	// Withheld tells a record that is left out from a tombstone.
	Withheld bool `json:"withheld,omitempty"`
	// TopicID is set for such a record, so that it can be read again.
	TopicID       offsetrange.TopicID `json:"topicId,omitzero"`
	TimestampType int32               `json:"timestampType,omitempty"`
}

type deadLetterHeader struct {
	Key string `json:"key"`
	// RawKey is set if the key is not UTF-8, which JSON cannot hold.
	RawKey []byte `json:"rawKey,omitempty"`
	Value  []byte `json:"value"`
}

// DeadLetterOf describes a record of the topic that has this ID.
func DeadLetterOf(bad *converter.BadRecordError, topicID offsetrange.TopicID) DeadLetter {
	letter := DeadLetter{
		TopicPartition: offsetrange.TopicPartition{Topic: bad.Topic, Partition: bad.Partition},
		Offset:         bad.Offset, Reason: bad.Reason(), Withheld: bad.Withheld, TimestampType: bad.TimestampType,
		Key: bad.Key, Value: bad.Value, Headers: make([]deadLetterHeader, len(bad.Headers)),
	}
	if bad.Withheld {
		letter.TopicID = topicID
	}
	if !bad.Timestamp.IsZero() {
		letter.Timestamp = new(bad.Timestamp.UnixMilli())
	}
	for i, header := range bad.Headers {
		letter.Headers[i] = deadLetterHeader{Key: header.Key, Value: header.Value}
		if !utf8.ValidString(header.Key) {
			letter.Headers[i].RawKey = []byte(header.Key)
		}
	}
	return letter
}

// ParseDeadLetters reads a file of them.
func ParseDeadLetters(data []byte) (letters []DeadLetter, _ error) {
	for line := range bytes.Lines(data) {
		var letter DeadLetter
		if err := json.Unmarshal(line, &letter); err != nil {
			return nil, fmt.Errorf("line %d: %w", len(letters)+1, err)
		}
		letters = append(letters, letter)
	}
	return letters, nil
}

// Columns gives the records of dead letters as some of Kafka's columns. The caller owns the result.
func Columns(mem memory.Allocator, schema *arrow.Schema, letters []DeadLetter) arrow.Record {
	builder := array.NewRecordBuilder(mem, schema)
	defer builder.Release()
	for i, field := range schema.Fields() {
		for _, letter := range letters {
			letter.appendTo(builder.Field(i), field.Name)
		}
	}
	return builder.NewRecord()
}

func (l DeadLetter) appendTo(column array.Builder, name string) {
	switch name {
	case columns.Key:
		appendBytes(column, l.Key)
	case columns.Value:
		appendBytes(column, l.Value)
	case columns.Topic:
		column.(*array.StringBuilder).Append(l.Topic)
	case columns.Partition:
		column.(*array.Int32Builder).Append(l.Partition)
	case columns.Offset:
		column.(*array.Int64Builder).Append(l.Offset)
	case columns.TimestampType:
		column.(*array.Int32Builder).Append(l.TimestampType)
	case columns.Timestamp:
		if l.Timestamp == nil {
			column.AppendNull()
		} else {
			column.(*array.TimestampBuilder).Append(arrow.Timestamp(*l.Timestamp * 1000))
		}
	case columns.Headers:
		column.(*array.ListBuilder).Append(true)
		pairs, _ := column.(*array.ListBuilder).ValueBuilder().(*array.StructBuilder)
		for _, header := range l.Headers {
			pairs.Append(true)
			pairs.FieldBuilder(0).(*array.StringBuilder).Append(header.Key)
			appendBytes(pairs.FieldBuilder(1), header.Value)
		}
	}
}

func appendBytes(column array.Builder, data []byte) {
	if data == nil {
		column.AppendNull()
	} else {
		column.(*array.BinaryBuilder).Append(data)
	}
}
