package batch_test

import (
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestBrokersBeforeKafka21AreRefusedByName(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{
		"2.0": kversion.V2_0_0(), "1.0": kversion.V1_0_0(), "0.11": kversion.V0_11_0(), "0.10": kversion.V0_10_0(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := openSource(t, testbroker.Fake(t, kfake.MaxVersions(versions)).Config())
			_, readErr := source.Read(t.Context(), whole("orders"))
			_, streamErr := source.Stream(t.Context(), whole("orders"), batch.StreamOptions{})
			for _, err := range []error{readErr, streamErr} {
				assert.ErrorIs(t, err, cluster.UnsupportedVersion)
				assert.ErrorContains(t, err, "Kafka 2.1 or later")
			}
		})
	}
}

// oldMessage is one record as Kafka wrote it before 0.11, shorter than a batch's header.
func oldMessage(format int8, offset int64) []byte {
	const sizeEnd, crcEnd = 12, 16
	encode := func(size, crc int32) []byte {
		if format == 0 {
			return (&kmsg.MessageV0{Offset: offset, MessageSize: size, CRC: crc, Value: []byte("old")}).AppendTo(nil)
		}
		return (&kmsg.MessageV1{Offset: offset, MessageSize: size, CRC: crc, Magic: 1, Value: []byte("old")}).AppendTo(nil)
	}
	draft := encode(0, 0)
	return encode(int32(len(draft)-sizeEnd), int32(crc32.ChecksumIEEE(draft[crcEnd:])))
}

func TestOldMessageFormatsAreRefusedAndNeverSkipped(t *testing.T) {
	t.Parallel()
	for format := range int8(2) {
		f := testbroker.Fake(t)
		log := f.Script()
		log.AppendEdited(testbatch.Batch{Records: testbatch.At(0)}, func([]byte) []byte { return oldMessage(format, 0) })
		newer := testbatch.Numbered(1, 10)
		log.Append(testbatch.Batch{Records: newer})
		source := openSource(t, f.Config())

		got, err := testrows.Drain(start(t, source, tolerant(whole(log.Topic))))
		require.ErrorContains(t, err, fmt.Sprintf("%s-0: unsupported message format at offset 0: format %d dates from before Kafka 0.11", log.Topic, format))
		assert.Empty(t, got)

		query := whole(log.Topic)
		query.From = offsetrange.AtOffset(1)
		requireRead(t, source, query, testrows.Set{tp(log.Topic, 0): newer})
	}
}
