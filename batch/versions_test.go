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
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestBrokersBeforeKafka011AreRefusedByName(t *testing.T) {
	t.Parallel()
	source := openSource(t, testbroker.Fake(t, kfake.MaxVersions(kversion.V0_10_2())).Config())
	_, readErr := source.Read(t.Context(), whole("orders"))
	_, streamErr := source.Stream(t.Context(), whole("orders"), batch.StreamOptions{})
	for _, err := range []error{readErr, streamErr} {
		assert.ErrorIs(t, err, cluster.UnsupportedVersion)
		assert.ErrorContains(t, err, "Kafka 0.11 or later")
	}
}

func TestOlderBrokersAreReadAndTheCostIsToldOnce(t *testing.T) {
	t.Parallel()
	without := func(key kmsg.Key, version int16) *kversion.Versions {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(key), version)
		return versions
	}
	for name, c := range map[string]struct {
		versions *kversion.Versions
		cost     string
	}{
		"0.11":                    {kversion.V0_11_0(), "without leader epochs"},
		"1.0":                     {kversion.V1_0_0(), "without topic IDs"},
		"2.0":                     {kversion.V2_0_0(), "without leader epochs"},
		"2.8":                     {kversion.V2_8_0(), "without fetches by topic ID"},
		"no OffsetForLeaderEpoch": {without(kmsg.OffsetForLeaderEpoch, -1), "without leader epochs"},
		"ListOffsets 1":           {without(kmsg.ListOffsets, 1), "without stable offsets"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t, kfake.NumBrokers(2), kfake.MaxVersions(c.versions))
			topic := f.Topic(1)
			config, notices := noticing(f.Config())
			source := openSource(t, config)
			written := testrows.Set{tp(topic, 0): f.Fill(topic, 0, 20, 10)}
			requireRead(t, source, whole(topic), written)

			// Each member goes on from the one before, under another leader.
			options := batch.StreamOptions{Group: &group.Config{ID: "g"}, AvailableNow: true}
			for range 3 {
				stream, err := source.Stream(t.Context(), whole(topic), options)
				require.NoError(t, err)
				testrows.RequireSet(t, written, readNext(t, stream))
				stream.Close()
				require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, 1-f.Cluster.LeaderFor(topic, 0)))
				written[tp(topic, 0)] = f.Fill(topic, 0, 20, 10)
			}

			require.Len(t, notices.all(), 1)
			assert.Contains(t, notices.all()[0], c.cost)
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
