package protobuf

import (
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	nanosPerSecond = int64(time.Second)
	// The ranges that the well-known types define: years 1 to 9999, and 10,000 years.
	minTimestamp = -62_135_596_800
	maxTimestamp = 253_402_300_799
	maxDuration  = 315_576_000_000

	secondsTag = 1<<3 | byte(protowire.VarintType)
	nanosTag   = 2<<3 | byte(protowire.VarintType)
)

// mergeWhole takes a part of a message that becomes a single value.
func (m *message) mergeWhole(data []byte) error {
	if m.shape == textShape {
		m.encoded = append(m.encoded[:0], data...)
		return nil
	}
	if m.shape >= jsonObjectShape {
		// Joining encoded messages merges them, provided that each is whole.
		m.encoded = append(m.encoded, data...)
		return eachField(data, func(wireField) error { return nil })
	}
	at := 0
	for at < len(data) && (data[at] == secondsTag || data[at] == nanosTag) {
		value, next := varint(data, at+1)
		if next < 0 {
			return errCutShort
		}
		m.setTimePart(protowire.Number(data[at]>>3), value)
		at = next
	}
	if at == len(data) {
		return nil
	}
	return eachField(data[at:], func(f wireField) error {
		if f.number <= 2 && f.wireType != protowire.VarintType {
			return errBadTag
		}
		m.setTimePart(f.number, f.bits)
		return nil
	})
}

func (m *message) setTimePart(number protowire.Number, bits uint64) {
	switch number {
	case 1:
		m.seconds = int64(bits)
	case 2:
		m.nanos = int64(bits)
		if bits>>32 == 0 { // Anything longer is kept whole, to be refused.
			m.nanos = int64(int32(bits))
		}
	}
}

func (m *message) finishWhole() error {
	seconds, nanos := m.seconds, m.nanos
	m.seconds, m.nanos = 0, 0
	switch m.shape {
	case timestampShape:
		return m.appendTimestamp(seconds, nanos)
	case durationShape:
		if outside(seconds, -maxDuration, maxDuration) || outside(nanos, -maxNanos, maxNanos) {
			return fmt.Errorf("%d seconds and %d nanoseconds are not a valid Duration", seconds, nanos)
		}
		m.column.AppendDecimal128(decimal128.FromI64(seconds).Mul(decimal128.FromI64(nanosPerSecond)).Add(decimal128.FromI64(nanos)))
		return nil
	}
	encoded := m.encoded
	m.encoded = encoded[:0]
	if m.put != nil {
		return m.put(encoded)
	}
	if m.shape == encodedShape {
		m.column.AppendBytes(encoded)
		return nil
	}
	text, err := m.binding.json.append(m.column.Bytes(), m.shape, encoded)
	if err == nil {
		m.column.EndBytes(text)
	}
	return err
}

const maxNanos = nanosPerSecond - 1

func outside(n, least, most int64) bool { return n < least || n > most }

func (m *message) appendTimestamp(seconds, nanos int64) error {
	if outside(seconds, minTimestamp, maxTimestamp) || outside(nanos, 0, maxNanos) {
		return fmt.Errorf("%d seconds and %d nanoseconds are not a valid Timestamp", seconds, nanos)
	}
	if m.nanosPerTick > 1 {
		// Dividing 32 bits is several times faster than dividing 64.
		m.column.AppendInt64(seconds*m.ticksPerSecond + int64(uint32(nanos)/uint32(m.nanosPerTick)))
		return nil
	}
	if limit := math.MaxInt64 / nanosPerSecond; seconds < -limit || seconds >= limit {
		return fmt.Errorf("%s is outside the years 1678 to 2261, which nanoseconds can hold; read Protobuf timestamps as microseconds (--proto-micros)",
			time.Unix(seconds, nanos).UTC().Format(time.RFC3339Nano))
	}
	m.column.AppendInt64(seconds*nanosPerSecond + nanos)
	return nil
}

// wireField is a field as it is encoded: bits if it is a number, else bytes.
type wireField struct {
	number   protowire.Number
	wireType protowire.Type
	bits     uint64
	bytes    []byte
}

func eachField(data []byte, visit func(wireField) error) error {
	for len(data) > 0 {
		var f wireField
		var size int
		f.number, f.wireType, size = protowire.ConsumeTag(data)
		if size < 0 || f.number > protowire.MaxValidNumber {
			return errBadTag
		}
		data = data[size:]
		switch f.wireType {
		case protowire.VarintType:
			f.bits, size = protowire.ConsumeVarint(data)
		case protowire.Fixed32Type:
			var bits uint32
			bits, size = protowire.ConsumeFixed32(data)
			f.bits = uint64(bits)
		case protowire.Fixed64Type:
			f.bits, size = protowire.ConsumeFixed64(data)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(data)
		default:
			size = protowire.ConsumeFieldValue(f.number, f.wireType, data)
		}
		if size < 0 {
			return errCutShort
		}
		if err := visit(f); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}
