package protobuf

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var (
	errCutShort = discreet.New("the message is cut short, or is not Protobuf of this type")
	errBadTag   = discreet.New("invalid field tag: the record is not Protobuf of this type")
	errRequired = discreet.New("a required field is missing")
	errNotUTF8  = discreet.New("a string is not valid UTF-8")
	errFramed   = discreet.New("the record starts with a zero byte, as Schema Registry framing does and Protobuf cannot; decode it with the registry")
)

// message is a message type at one place in the tree of columns.
//
// Fields are appended to their columns as they come, and the row stays open
// until the enclosing message ends. So a message that arrives in several parts
// is merged, and the elements of lists may be interleaved, at no extra cost.
type message struct {
	numbered []*field
	shape    shape
	isOpen   bool
	// row is the open row; a field's column is longer than that once it has a value.
	row     int
	column  *typed.Column
	binding *Binding
	// fields has an entry for each column that may need work at the end of a row.
	fields       []*field
	oneofs       []oneof
	highNumbered map[protowire.Number]*field

	seconds, nanos int64
	nanosPerTick   int64
	ticksPerSecond int64
	encoded        []byte
	put            func(encoded []byte) error
}

type oneof struct{ chosen *field }

type field struct {
	// tag is how the field usually comes. It matches nothing if op is opNone.
	tag      uint64
	op       op
	wireType protowire.Type
	repeated bool
	ending   ending
	number   protowire.Number
	// element is where values go: column, or its child if the field is repeated.
	element, column *typed.Column
	oneof           *oneof
	message         *message
	scalar          scalar

	name         string
	defaultBits  uint64
	defaultBytes []byte
	// refusal is the error for any value of a field whose op is opNone. Without one, it is skipped.
	refusal error
	// count is the number of elements in the open row of a repeated field.
	count int
}

// ending is what a field needs at the end of its message.
type ending uint8

const (
	endNull ending = iota
	endDefault
	endRequired
	endList
	endMap
)

// merge adds record[at:] to the open row, opening one if need be. Positions are
// kept relative to the whole record, which is only ever cut at its end.
func (m *message) merge(record []byte, at int) error {
	if !m.isOpen {
		m.isOpen, m.row = true, m.column.Len()
	}
	if m.shape > wrapperShape {
		return m.mergeWhole(record[at:])
	}
	for uint(at) < uint(len(record)) {
		tag := uint64(record[at])
		at++
		if tag >= 0x80 {
			tag, at = varint(record, at-1)
			if at < 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
				return errBadTag
			}
		}
		var f *field
		if tag>>3 < uint64(len(m.numbered)) {
			f = m.numbered[tag>>3]
		} else {
			f = m.highNumbered[protowire.Number(tag>>3)]
		}
		if f == nil || f.tag != tag {
			var err error
			if at, err = m.mergeUnusual(f, tag, record, at); err != nil {
				return err
			}
			continue
		}
		if f.oneof != nil {
			m.choose(f)
		}
		column := f.element
		if f.column.Len() != m.row && !m.seek(f) {
			return typed.ErrBatchFull
		}

		var bits uint64
		switch f.wireType {
		case protowire.VarintType:
			if uint(at) < uint(len(record)) && record[at] < 0x80 {
				bits = uint64(record[at])
				at++
			} else {
				bits, at = varint(record, at)
				if at < 0 {
					return f.locate(errCutShort)
				}
			}
		case protowire.Fixed64Type:
			if len(record)-at < 8 {
				return f.locate(errCutShort)
			}
			bits = binary.LittleEndian.Uint64(record[at : at+8])
			at += 8
		case protowire.Fixed32Type:
			if len(record)-at < 4 {
				return f.locate(errCutShort)
			}
			bits = uint64(binary.LittleEndian.Uint32(record[at : at+4]))
			at += 4
		case protowire.BytesType:
			if uint(at) < uint(len(record)) && record[at] < 0x80 {
				bits = uint64(record[at])
				at++
			} else {
				bits, at = varint(record, at)
				if at < 0 {
					return f.locate(errCutShort)
				}
			}
			if bits > uint64(len(record)-at) {
				return f.locate(errCutShort)
			}
			from := at
			at += int(bits)
			switch {
			case f.op == opText:
				if !column.AppendText(record[from:at]) {
					return f.locate(errNotUTF8)
				}
			case f.op == opBytes:
				column.AppendBytes(record[from:at])
			case f.repeated:
				if err := m.mergeElement(f, record[:at], from); err != nil {
					return err
				}
				continue
			default:
				if err := f.message.merge(record[:at], from); err != nil {
					return f.locate(err)
				}
			}
			f.count++
			continue
		default:
			var err error
			if at, err = m.mergeGroup(f, record, at); err != nil {
				return err
			}
			continue
		}

		switch {
		case f.op == op64:
			column.AppendInt64(int64(bits))
		case f.op == op32 && bits>>32 == 0:
			column.AppendInt32(int32(bits))
		case f.op == opBool:
			column.AppendBool(bits != 0)
		default:
			if err := f.scalar.append(column, bits); err != nil {
				return f.locate(err)
			}
		}
		f.count++
	}
	return nil
}

// seek readies a field whose column lags, or has a value in the open row already.
func (m *message) seek(f *field) bool {
	if f.column.Len() < m.row {
		return m.column.Seek(f.column, m.row)
	}
	if !f.repeated && f.message == nil {
		f.column.Truncate(m.row) // The last value wins.
	}
	return true
}

// mergeGroup takes a field of proto2's group syntax, and returns the position after it.
func (m *message) mergeGroup(f *field, record []byte, at int) (int, error) {
	body, size := protowire.ConsumeGroup(f.number, record[at:])
	if size < 0 {
		return 0, f.locate(errCutShort)
	}
	if f.repeated {
		return at + size, m.mergeElement(f, record[:at+len(body)], at)
	}
	if err := f.message.merge(record[:at+len(body)], at); err != nil {
		return 0, f.locate(err)
	}
	return at + size, nil
}

// mergeElement takes record[at:] as an element of a repeated field of messages.
func (m *message) mergeElement(f *field, record []byte, at int) error {
	child := f.message
	if !m.binding.budget.Spend(1, f.column.Children[len(f.column.Children)-1]) {
		return typed.ErrTooLarge
	}
	err := child.merge(record, at)
	if err == nil {
		err = child.finish()
	}
	if err != nil {
		return f.locate(err)
	}
	f.count++
	return nil
}

// mergeUnusual deals with a field that is packed, skipped or refused. It returns
// the position after it.
func (m *message) mergeUnusual(f *field, tag uint64, record []byte, at int) (int, error) {
	number, wireType := protowire.DecodeTag(tag)
	switch {
	case tag == 0 && at == 1:
		return 0, errFramed
	case number < protowire.MinValidNumber:
		return 0, errBadTag
	case f == nil:
	case f.refusal != nil:
		return 0, f.locate(f.refusal)
	case f.op == opNone:
		if f.oneof != nil {
			m.choose(f)
		}
	case f.repeated && wireType == protowire.BytesType && f.message == nil:
		packed, size := protowire.ConsumeBytes(record[at:])
		if size < 0 {
			return 0, f.locate(errCutShort)
		}
		if !m.seek(f) {
			return 0, typed.ErrBatchFull
		}
		return at + size, f.appendPacked(packed)
	default:
		// Other parsers pass over such a field, which would lose its value silently.
		return 0, f.locate(fmt.Errorf("field %d has wire type %d where the schema has %d: the record is not of this message type", number, wireType, f.wireType))
	}
	size := protowire.ConsumeFieldValue(number, wireType, record[at:])
	if size < 0 {
		return 0, errCutShort
	}
	return at + size, nil
}

func (f *field) appendPacked(packed []byte) error {
	for at := 0; at < len(packed); f.count++ {
		var bits uint64
		switch {
		case f.wireType == protowire.VarintType:
			bits, at = varint(packed, at)
			if at < 0 {
				return f.locate(errCutShort)
			}
		case f.wireType == protowire.Fixed64Type && len(packed)-at >= 8:
			bits = binary.LittleEndian.Uint64(packed[at:])
			at += 8
		case f.wireType == protowire.Fixed32Type && len(packed)-at >= 4:
			bits = uint64(binary.LittleEndian.Uint32(packed[at:]))
			at += 4
		default:
			return f.locate(errCutShort)
		}
		if err := f.scalar.append(f.element, bits); err != nil {
			return f.locate(err)
		}
	}
	return nil
}

// choose makes f its oneof's value, and takes back any other.
func (m *message) choose(f *field) {
	if other := f.oneof.chosen; other != nil && other != f && other.column != nil {
		other.column.Truncate(m.row)
		other.forget()
	}
	f.oneof.chosen = f
}

// finish ends the open row.
func (m *message) finish() error {
	m.isOpen = false
	if m.shape > wrapperShape {
		return m.finishWhole()
	}
	for _, f := range m.fields {
		if f.column.Len() > m.row && f.message == nil { // A wrapper with a value is still open.
			continue
		}
		isOpen := f.message != nil && f.message.isOpen
		if !isOpen && f.ending == endNull && m.shape == structShape {
			continue
		}
		if f.column.Len() < m.row && !m.seek(f) {
			return typed.ErrBatchFull
		}
		var err error
		switch {
		case f.ending == endList:
			f.column.EndList()
			f.count = 0
		case f.ending == endMap:
			f.column.EndMap()
			f.count = 0
		case isOpen:
			err = f.message.finish()
		case f.ending == endNull:
			f.column.AppendNull()
		case f.ending == endRequired:
			err = errRequired
		default:
			err = f.appendDefault()
		}
		if err != nil {
			return f.locate(err)
		}
	}
	if len(m.oneofs) > 0 {
		clear(m.oneofs)
	}
	if m.shape == structShape {
		m.column.EndStruct()
	}
	return nil
}

func (f *field) appendDefault() error {
	switch {
	case f.message != nil:
		if err := f.message.merge(nil, 0); err != nil {
			return err
		}
		return f.message.finish()
	case f.op == opText && !utf8.Valid(f.defaultBytes):
		return errNotUTF8
	case f.wireType == protowire.BytesType:
		f.column.AppendBytes(f.defaultBytes)
		return nil
	}
	return f.scalar.append(f.column, f.defaultBits)
}

// forget drops all that is known of the open row.
func (m *message) forget() {
	m.isOpen, m.seconds, m.nanos, m.encoded = false, 0, 0, m.encoded[:0]
	clear(m.oneofs)
	for _, f := range m.fields {
		f.forget()
	}
}

func (f *field) forget() {
	f.count = 0
	if f.message != nil {
		f.message.forget()
	}
}

// locate puts the field, and the element being read, into an error's path.
func (f *field) locate(err error) error {
	if f.repeated {
		err = typed.AtIndex(err, f.count)
	}
	if f.name == "" {
		return err
	}
	return typed.InField(err, f.name)
}
