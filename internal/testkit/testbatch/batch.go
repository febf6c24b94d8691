// Package testbatch builds Kafka record batches by hand, including those that
// no producer sends: empty ones, ones with compaction holes, damaged ones. It
// shares no code with the decoder that it is used to test.
package testbatch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Header is a record header. A nil Value is null.
type Header = kmsg.Header

// Record is one Kafka record. A nil Key or Value is null.
type Record struct {
	Offset     int64
	Timestamp  int64 // epoch milliseconds; -1 means none
	Key, Value []byte
	Headers    []Header
}

// BaseTimestamp is the timestamp that Numbered gives offset 0.
const BaseTimestamp int64 = 1_700_000_000_000

// Numbered returns records for the offsets [from, until). The one at offset 7
// has key "k7", value "v7" and timestamp BaseTimestamp+7.
func Numbered(from, until int64) []Record {
	records := make([]Record, 0, until-from)
	for offset := from; offset < until; offset++ {
		records = append(records, At(offset)...)
	}
	return records
}

// At returns Numbered's records for the given offsets.
func At(offsets ...int64) []Record {
	records := make([]Record, len(offsets))
	for i, offset := range offsets {
		records[i] = Record{
			Offset:    offset,
			Timestamp: BaseTimestamp + offset,
			Key:       fmt.Appendf(nil, "k%d", offset),
			Value:     fmt.Appendf(nil, "v%d", offset),
		}
	}
	return records
}

// Codec is a way to compress a batch.
type Codec int

// The codecs. Snappy is librdkafka's raw form and XerialSnappy is Java's framed one.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
	XerialSnappy
)

// Codecs lists every codec.
func Codecs() []Codec { return []Codec{None, Gzip, Snappy, LZ4, Zstd, XerialSnappy} }

func (c Codec) String() string {
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd", "xerial-snappy"}[c]
}

func (c Codec) attribute() int16 {
	if c == XerialSnappy {
		return int16(Snappy)
	}
	return int16(c)
}

var compressors = map[Codec]kgo.Compressor{
	Gzip:   compressor(kgo.GzipCompression()),
	Snappy: compressor(kgo.SnappyCompression()),
	LZ4:    compressor(kgo.Lz4Compression()),
	Zstd:   compressor(kgo.ZstdCompression()),
}

func compressor(codec kgo.CompressionCodec) kgo.Compressor {
	c, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	return c
}

func (c Codec) compress(plain []byte) []byte {
	switch c {
	case None:
		return plain
	case XerialSnappy:
		return xerial.Encode(nil, plain)
	default:
		packed, _ := compressors[c].Compress(new(bytes.Buffer), plain)
		return packed
	}
}

// Marker says how a control batch ends a transaction.
type Marker int

// The markers. The zero value is an ordinary batch.
const (
	Abort Marker = iota + 1
	Commit
)

// Batch is a record batch in message format 2.
type Batch struct {
	// From and Until are the offsets that the batch covers, which after
	// compaction are more than it holds. If Until is 0, both come from Records.
	From, Until int64
	Records     []Record
	Codec       Codec
	LeaderEpoch int32
	// AppendTime, unless 0, is the broker's LogAppendTime for every record.
	AppendTime int64
	// Producer, unless 0, makes the batch part of that producer's transaction.
	Producer int64
	// Marker makes it the control batch that ends the transaction, at From.
	Marker Marker
	// BadCRC damages the batch after its checksum is computed.
	BadCRC bool
}

// Span returns the offsets that the batch covers.
func (b Batch) Span() (from, until int64) {
	switch {
	case b.Marker != 0:
		return b.From, b.From + 1
	case b.Until != 0:
		return b.From, b.Until
	default:
		return b.Records[0].Offset, b.Records[len(b.Records)-1].Offset + 1
	}
}

const (
	logAppendTimeBit = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5

	lengthAt = 8
	crcAt    = 17
)

// Encode returns the batch as a broker stores it.
func (b Batch) Encode() []byte {
	from, until := b.Span()
	wire := kmsg.RecordBatch{
		FirstOffset:          from,
		PartitionLeaderEpoch: b.LeaderEpoch,
		Magic:                2,
		Attributes:           b.Codec.attribute(),
		LastOffsetDelta:      int32(until - from - 1),
		FirstTimestamp:       -1,
		MaxTimestamp:         -1,
		ProducerID:           -1,
		ProducerEpoch:        -1,
		FirstSequence:        -1,
	}
	records := b.Records
	if b.Producer != 0 {
		wire.Attributes |= transactionalBit
		wire.ProducerID, wire.ProducerEpoch = b.Producer, 0
	}
	if b.Marker != 0 {
		wire.Attributes |= controlBit
		key := []byte{0, 0, 0, byte(b.Marker - Abort)} // version, then type
		records = []Record{{Offset: from, Timestamp: BaseTimestamp, Key: key, Value: make([]byte, 6)}}
	}
	if len(records) > 0 {
		wire.FirstTimestamp = records[0].Timestamp
	}

	var plain []byte
	for _, r := range records {
		wire.MaxTimestamp = max(wire.MaxTimestamp, r.Timestamp)
		record := kmsg.Record{
			TimestampDelta64: r.Timestamp - wire.FirstTimestamp,
			OffsetDelta:      int32(r.Offset - from),
			Key:              r.Key,
			Value:            r.Value,
			Headers:          r.Headers,
		}
		body := record.AppendTo(nil)[1:] // without its length, which was 0
		plain = append(binary.AppendVarint(plain, int64(len(body))), body...)
	}
	if b.AppendTime != 0 {
		wire.Attributes |= logAppendTimeBit
		wire.MaxTimestamp = b.AppendTime
	}
	wire.NumRecords, wire.Records = int32(len(records)), b.Codec.compress(plain)

	encoded := Seal(wire.AppendTo(nil))
	if b.BadCRC {
		encoded[len(encoded)-1] ^= 1
	}
	return encoded
}

// Seal sets an encoded batch's length and checksum to match its bytes, so that
// a test's edits get past those two checks. It returns its argument.
func Seal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-4))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
