package columns_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// BenchmarkAppend converts uncompressed batches of 16 KiB, with no broker and no CRC.
func BenchmarkAppend(b *testing.B) {
	for _, valueBytes := range []int{100, 1000} {
		b.Run(fmt.Sprint(valueBytes), func(b *testing.B) {
			records := testbatch.Numbered(0, int64(16<<10/(valueBytes+26)))
			for i := range records {
				records[i].Key, records[i].Value = bytes.Repeat([]byte("k"), 16), bytes.Repeat([]byte("v"), valueBytes)
			}
			raw := testbatch.Batch{Records: records}.Encode()
			opener := recordbatch.NewOpener(1 << 20)
			builder := columns.NewBuilder(columns.Config{
				Schema:    arrow.NewSchema(columns.Fields()[:7], nil),
				Partition: offsetrange.TopicPartition{Topic: "clickstream-events"},
				MaxRows:   8192, MaxBytes: 1 << 20, Allocator: recycle.Allocator{},
			})
			var batch recordbatch.Batch
			for b.Loop() {
				err := opener.Open(raw, &batch)
				for err == nil && batch.Remaining() > 0 {
					if err = builder.Append(&batch); builder.Full() {
						builder.Flush().Release()
					}
				}
				if err != nil {
					require.NoError(b, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
		})
	}
}
