package avro

import (
	"encoding/binary"
	"fmt"

	"github.com/karrow-go/karrow/internal/typed"
)

type operation uint8

// Values whose column is their natural one have an operation of their own. The
// rest go through opCall.
const (
	opCall operation = iota
	opStruct
	opBoolean
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opEnum
	opBlocks
	opUnion
)

// A step reads one value. A record is an opStruct followed by its fields' steps.
type step struct {
	op operation
	// optional says that the value is in a union with only null. present is the
	// byte that selects it, and inner how many further steps belong to it.
	optional bool
	present  byte
	inner    int
	column   *typed.Column

	writer   *node
	call     call
	body     []step   // of opBlocks: one element, after its key in a map
	branches [][]step // of opUnion
	// path is relative to the enclosing opBlocks or opUnion.
	path string
}

// A call reads the value at a position, and returns the next.
type call func(b []byte, at int) (next int, err error)

// Binding decodes one writer's records into one column. Like the column, it
// serves one goroutine at a time.
type Binding struct {
	steps  []step
	budget typed.Budget
}

// Append adds one row to the column. After an error the row may be half written.
func (m *Binding) Append(payload []byte) error {
	m.budget = typed.NewBudget(len(payload))
	end, err := m.run(m.steps, payload, 0)
	if err == nil && end != len(payload) {
		return fmt.Errorf("%d bytes are left after the value; is this the schema it was written with?", len(payload)-end)
	}
	return err
}

func (m *Binding) run(steps []step, b []byte, at int) (int, error) {
	for i := 0; i < len(steps); i++ {
		s := &steps[i]
		column := s.column
		if s.optional {
			if at < len(b) && b[at] == s.present {
				at++
			} else {
				index, next, err := readIndex(b, at, 2, kindUnion)
				if err != nil {
					return 0, s.locate(err)
				}
				if at = next; byte(index<<1) != s.present {
					column.AppendNull()
					i += s.inner
					continue
				}
			}
		}
		switch s.op {
		case opStruct:
			column.EndStruct()
		case opBoolean:
			if at >= len(b) {
				return 0, s.locate(errShort)
			}
			if b[at] > 1 {
				return 0, s.locate(errBoolean)
			}
			column.AppendBool(b[at] == 1)
			at++
		case opInt:
			var value int64
			if value, at = readLong(b, at); at < 0 {
				return 0, s.locate(errShort)
			}
			if value != int64(int32(value)) {
				return 0, s.locate(doesNotFit(value, column))
			}
			column.AppendInt32(int32(value))
		case opLong:
			var value int64
			if value, at = readLong(b, at); at < 0 {
				return 0, s.locate(errShort)
			}
			column.AppendInt64(value)
		case opFloat:
			if at+4 > len(b) {
				return 0, s.locate(errShort)
			}
			column.AppendInt32(int32(binary.LittleEndian.Uint32(b[at : at+4])))
			at += 4
		case opDouble:
			if at+8 > len(b) {
				return 0, s.locate(errShort)
			}
			column.AppendInt64(int64(binary.LittleEndian.Uint64(b[at : at+8])))
			at += 8
		case opString, opBytes:
			var value []byte
			if at < len(b) && b[at]&0x81 == 0 { // a length below 64
				value, at = readFixed(b, at+1, int(b[at]>>1))
			} else {
				value, at = readBytes(b, at)
			}
			if at < 0 {
				return 0, s.locate(errShort)
			}
			if s.op == opBytes {
				column.AppendBytes(value)
			} else if !column.AppendText(value) {
				return 0, s.locate(errUTF8)
			}
		case opEnum:
			index, next, err := readIndex(b, at, len(s.writer.symbols), kindEnum)
			if err != nil {
				return 0, s.locate(err)
			}
			column.AppendString(s.writer.symbols[index])
			at = next
		default:
			var err error
			switch s.op {
			case opBlocks:
				at, err = m.runBlocks(s, b, at)
			case opUnion:
				at, err = m.runUnion(s, b, at)
			default:
				at, err = s.call(b, at)
			}
			if err != nil {
				return 0, s.locate(err)
			}
		}
	}
	return at, nil
}

func (m *Binding) runUnion(s *step, b []byte, at int) (int, error) {
	index, at, err := readIndex(b, at, len(s.branches), kindUnion)
	if err != nil {
		return 0, err
	}
	return m.run(s.branches[index], b, at)
}

func (m *Binding) runBlocks(s *step, b []byte, at int) (next int, err error) {
	children := s.column.Children
	for index := 0; ; {
		if at < len(b) && b[at] == 0 {
			s.column.EndList()
			return at + 1, nil
		}
		var count int64
		if at < len(b) && b[at]&0x81 == 0 && int(b[at]>>1) < len(b)-at { // a count below 64
			count, at = int64(b[at]>>1), at+1
		} else if count, at, err = readBlock(s.writer, b, at); err != nil {
			return 0, err
		}
		if count == 0 {
			s.column.EndList()
			return at, nil
		}
		if !m.budget.Spend(count, children[len(children)-1]) {
			return 0, typed.ErrTooLarge
		}
		for range count {
			start := at
			if at, err = m.run(s.body, b, at); err != nil {
				return 0, s.locateElement(err, b, start, index)
			}
			index++
		}
	}
}

func (s *step) locate(err error) error {
	if s.path == "" {
		return err
	}
	return typed.InField(err, s.path)
}

func (s *step) locateElement(err error, b []byte, start, index int) error {
	const longestKeyShown = 100
	if s.writer.kind == kindMap {
		if key, next := readBytes(b, start); next >= 0 && len(key) <= longestKeyShown {
			return typed.AtKey(err, string(key))
		}
	}
	return typed.AtIndex(err, index)
}
