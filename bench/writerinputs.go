package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// shortBatchRows is about what a batch of very wide rows holds.
const shortBatchRows = 100

// writerInputs are batches as a read delivers them: Kafka's columns around a value.
var writerInputs = []struct {
	title   string
	batches func(context.Context, *lab) ([]arrow.Record, error)
}{
	{"Decoded events", func(ctx context.Context, l *lab) ([]arrow.Record, error) { return eventBatches(ctx, l, eventType) }},
	{"Raw events", func(ctx context.Context, l *lab) ([]arrow.Record, error) { return eventBatches(ctx, l, nil) }},
	{"20 of 900 fields", sparseBatches},
	{"1 of 4,901 fields", wideBatches},
}

func eventBatches(ctx context.Context, l *lab, valueType *arrow.StructType) ([]arrow.Record, error) {
	c, err := newPlainCorpus(l, "", jsonEncoder(false))
	if err != nil {
		return nil, err
	}
	return asDelivered(ctx, c.batches, valueType)
}

// numberedFields are numbers and texts in turn.
func numberedFields(count int) []arrow.Field {
	fields := make([]arrow.Field, count)
	for i := range fields {
		fields[i] = nullable(fmt.Sprint("f", i), []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String}[i%2])
	}
	return fields
}

// numberedObject has values for some of the numberedFields.
func numberedObject(random *rand.Rand, fields []int) string {
	members := make([]string, len(fields))
	for i, field := range fields {
		members[i] = fmt.Sprintf([]string{`"f%d":%d`, `"f%d":"text-%d"`}[field%2], field, random.IntN(1e6))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func sparseBatches(ctx context.Context, l *lab) ([]arrow.Record, error) {
	const fields, used = 900, 20
	random := rand.New(rand.NewPCG(5, 6))
	values := shortBatches(int(10_000*l.scale), func(int) string { return numberedObject(random, random.Perm(fields)[:used]) })
	return asDelivered(ctx, values, arrow.StructOf(numberedFields(fields)...))
}

// wideBatches has one record with 49 objects of 100 fields, and then only IDs.
func wideBatches(ctx context.Context, l *lab) ([]arrow.Record, error) {
	const objects, fieldsEach = 49, 100
	random := rand.New(rand.NewPCG(7, 8))
	fields, first := []arrow.Field{nullable("id", arrow.PrimitiveTypes.Int64)}, `{"id":0`
	for i := range objects {
		fields = append(fields, nullable(fmt.Sprint("o", i), arrow.StructOf(numberedFields(fieldsEach)...)))
		first += fmt.Sprintf(`,"o%d":%s`, i, numberedObject(random, random.Perm(fieldsEach)))
	}
	values := shortBatches(int(5000*l.scale), func(row int) string {
		if row == 0 {
			return first + "}"
		}
		return fmt.Sprintf(`{"id":%d}`, row)
	})
	return asDelivered(ctx, values, arrow.StructOf(fields...))
}

func shortBatches(rows int, value func(row int) string) (batches []*array.Binary) {
	batch := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for row := range max(rows, 1) {
		batch.AppendString(value(row))
		if batch.Len() == shortBatchRows || row >= rows-1 {
			batches = append(batches, batch.NewBinaryArray())
		}
	}
	return batches
}

// asDelivered decodes JSON values, unless their type is nil, and adds the other columns of one partition.
func asDelivered(ctx context.Context, values []*array.Binary, valueType *arrow.StructType) (batches []arrow.Record, err error) {
	const valueColumn, kafkaColumns = 1, 7
	fields := columns.Fields()[:kafkaColumns]
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	var decoder converter.Decoder
	if valueType != nil {
		fields[valueColumn].Type = valueType
		decoder, err = fromjson.New(valueType, fromjson.Options{})
		if err != nil {
			return nil, err
		}
	}
	schema, random := arrow.NewSchema(fields, nil), rand.New(rand.NewPCG(9, 10))
	offset, millis := int64(0), firstTimestamp.UnixMilli()
	for _, batch := range values {
		for row := range batch.Len() {
			builder.Field(0).(*array.BinaryBuilder).AppendString(fmt.Sprint("user-", random.IntN(1e6)))
			builder.Field(1).(*array.BinaryBuilder).Append(batch.Value(row))
			builder.Field(2).(*array.StringBuilder).Append("shop.events")
			builder.Field(3).(*array.Int32Builder).Append(3)
			builder.Field(4).(*array.Int64Builder).Append(offset)
			builder.Field(5).(*array.TimestampBuilder).Append(arrow.Timestamp(1000 * millis))
			builder.Field(6).(*array.Int32Builder).Append(0)
			offset, millis = offset+1, millis+random.Int64N(3)
		}
		arrays := builder.NewRecord().Columns()
		if decoder != nil {
			arrays[valueColumn], _, err = decoder.Decode(ctx, converter.Input{Data: batch, Allocator: memory.DefaultAllocator})
			if err != nil {
				return nil, err
			}
		}
		batches = append(batches, array.NewRecord(schema, arrays, int64(batch.Len())))
	}
	return batches, nil
}
