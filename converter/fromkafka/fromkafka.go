// Package fromkafka decodes what Kafka's own serializers write for numbers and UUIDs.
// A key or value of another length is a bad record.
package fromkafka

import (
	"encoding/binary"
	"fmt"
	"regexp"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
	"github.com/karrow-go/karrow/internal/base/need"
)

// Short reads ShortSerializer's two bytes, big-endian and signed.
func Short() converter.Decoder { return number("short", arrow.PrimitiveTypes.Int16) }

// Int reads IntegerSerializer's four bytes.
func Int() converter.Decoder { return number("int", arrow.PrimitiveTypes.Int32) }

// Long reads LongSerializer's eight bytes.
func Long() converter.Decoder { return number("long", arrow.PrimitiveTypes.Int64) }

// Float reads FloatSerializer's four bytes.
func Float() converter.Decoder { return number("float", arrow.PrimitiveTypes.Float32) }

// Double reads DoubleSerializer's eight bytes.
func Double() converter.Decoder { return number("double", arrow.PrimitiveTypes.Float64) }

func number(name string, dataType arrow.DataType) converter.Decoder {
	return decoder(name, dataType, func(column *typed.Column, payload []byte) error {
		if len(payload) != column.Width {
			return discreet.New(fmt.Sprintf("it has %d bytes, and Kafka's %s has %d", len(payload), name, column.Width))
		}
		var word [8]byte
		copy(word[8-len(payload):], payload)
		column.AppendInt(int64(binary.BigEndian.Uint64(word[:]))) // A float is its bits.
		return nil
	})
}

var (
	uuidText   = regexp.MustCompile(`^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	errNotUUID = discreet.New("not a UUID as Kafka writes it, which is 36 characters of text")
)

// UUID reads UUIDSerializer's 36 characters, and gives them as text in lower case.
func UUID() converter.Decoder {
	return decoder("uuid", arrow.BinaryTypes.String, func(column *typed.Column, payload []byte) error {
		if !uuidText.Match(payload) {
			return errNotUUID
		}
		text := column.Bytes()
		for _, c := range payload {
			text = append(text, c|0x20) // Digits and dashes have that bit already.
		}
		column.EndBytes(text)
		return nil
	})
}

func decoder(name string, dataType arrow.DataType, appendTo func(*typed.Column, []byte) error) converter.Decoder {
	bind := func(column *typed.Column) (typed.Binding, error) {
		return typed.Plain(func(_ int, payload []byte) error { return appendTo(column, payload) }), nil
	}
	made, _ := typed.NewDecoder(typed.Codec{Name: name, Bind: bind}, dataType, need.Fields{}) // These types are valid.
	return made
}
