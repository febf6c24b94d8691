package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

// Unknown fields are skipped, so many bytes that are no message of a type decode as one.

var errLengthPrefix = discreet.New("the record is no message of this type, but a length and then one")

// startsAsUsual is true of nearly all records: they start with a known field, and not with their length.
func (m *message) startsAsUsual(payload []byte) bool {
	first := int(payload[0])
	return first < 0x80 && first>>3 < len(m.numbered) && m.numbered[first>>3] != nil && first != len(payload)-1
}

// census counts a record's fields at the top level. What is malformed counts as unknown.
func (b *Binding) census(payload []byte, stopAtKnown bool) (known, unknown int) {
	for len(payload) > 0 && (known == 0 || !stopAtKnown) {
		number, _, size := protowire.ConsumeField(payload)
		switch {
		case size < 0:
			return known, unknown + 1
		case b.descriptor.Fields().ByNumber(number) != nil, b.descriptor.ExtensionRanges().Has(number):
			known++
		default:
			unknown++
		}
		payload = payload[size:]
	}
	return known, unknown
}

// isDelimited reports whether a record is messages of only known fields, each after its length.
func (b *Binding) isDelimited(payload []byte) bool {
	total := 0
	for len(payload) > 0 {
		message, size := protowire.ConsumeBytes(payload)
		if size < 0 {
			return false
		}
		known, unknown := b.census(message, false)
		if unknown > 0 {
			return false
		}
		total, payload = total+known, payload[size:]
	}
	return total > 0
}

// examine takes a record that has decoded, and starts unusually.
func (b *Binding) examine(payload []byte) error {
	known, unknown := b.census(payload, true)
	isDelimited := b.isDelimited(payload)
	if isDelimited && known > 0 {
		_, unknown = b.census(payload, false)
	}
	switch name := b.descriptor.FullName(); {
	case known == 0 && isDelimited:
		return errLengthPrefix
	case known == 0:
		b.options.Doubt(fmt.Sprintf("a record has only fields that %s lacks, and so is a row of defaults; is it of another type, or in a wrapping?", name))
	case isDelimited && unknown > 0:
		b.options.Doubt(fmt.Sprintf("a record has fields that %s lacks, and would fit better as messages that each follow their length (delimited)", name))
	}
	return nil
}
