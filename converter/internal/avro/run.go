package avro

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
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
	opElement
	opUnion
	opSkipLong
	opSkipBytes
	opSkipFixed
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
	// next follows this step, and afterNull an optional one's null. See [link].
	next, afterNull *step

	writer   *node
	fields   *typed.Fields // of opStruct
	size     int           // of opSkipFixed
	call     call
	body     []step   // of opBlocks: one element, after its key in a map
	branches [][]step // of opUnion
	// path is relative to enclosing, which is an opElement, an opUnion or nil.
	path      string
	enclosing *step

	// An opElement counts what is left of its block, and knows the element being read.
	left             int64
	index, elementAt int
}

// link joins steps into a graph that ends in after, and returns its start. With
// loops and branches as edges, a record is read without recursion.
func link(steps []step, after, enclosing *step) *step {
	stepAt := func(i int) *step {
		if i < len(steps) {
			return &steps[i]
		}
		return after
	}
	for i := range steps {
		s := &steps[i]
		s.next, s.afterNull, s.enclosing = stepAt(i+1), stepAt(i+1+s.inner), enclosing
		for _, branch := range s.branches {
			link(branch, s.next, s)
		}
		if s.op == opBlocks {
			loop := *s
			loop.op, loop.optional = opElement, false
			link(s.body, &loop, &loop)
			s.next = &loop
		}
	}
	return stepAt(0)
}

// A call reads the value at a position, and returns the next.
type call func(b []byte, at int) (next int, err error)

// Binding decodes one writer's records into one column. Like the column, it
// serves one goroutine at a time.
type Binding struct {
	start             *step
	allowance, budget typed.Budget
}

// Append adds one row to the column. After an error the row may be half written.
func (m *Binding) Append(payload []byte) error {
	m.budget = m.allowance.For(len(payload))
	end, err := m.run(m.start, payload, 0)
	if err == nil && end != len(payload) {
		return leftOver(len(payload) - end)
	}
	return err
}

func leftOver(bytes int) error {
	return fmt.Errorf("%d bytes are left after the value; is this the schema it was written with?", bytes)
}

func (m *Binding) run(s *step, b []byte, at int) (int, error) {
	for s != nil {
		if s.optional {
			if uint(at) < uint(len(b)) && b[at] == s.present {
				at++
			} else {
				index, next, err := readIndex(b, at, 2, kindUnion)
				if err != nil {
					return 0, s.locate(err, b)
				}
				at = next
				if byte(index<<1) != s.present {
					s.column.AppendNull()
					s = s.afterNull
					continue
				}
			}
		}
		switch s.op {
		case opStruct:
			if !s.column.BeginStruct(s.fields) {
				return 0, typed.ErrBatchFull
			}
		case opBoolean:
			if at >= len(b) {
				return 0, s.locate(errShort, b)
			}
			if b[at] > 1 {
				return 0, s.locate(errBoolean, b)
			}
			s.column.AppendBool(b[at] == 1)
			at++
		case opInt:
			var value int64
			value, at = readLong(b, at)
			if at < 0 {
				return 0, s.locate(errShort, b)
			}
			if value != int64(int32(value)) {
				return 0, s.locate(doesNotFit(value, s.column), b)
			}
			s.column.AppendInt32(int32(value))
		case opLong:
			var value int64
			value, at = readLong(b, at)
			if at < 0 {
				return 0, s.locate(errShort, b)
			}
			s.column.AppendInt64(value)
		case opFloat:
			if at+4 > len(b) {
				return 0, s.locate(errShort, b)
			}
			s.column.AppendInt32(int32(binary.LittleEndian.Uint32(b[at : at+4])))
			at += 4
		case opDouble:
			if at+8 > len(b) {
				return 0, s.locate(errShort, b)
			}
			s.column.AppendInt64(int64(binary.LittleEndian.Uint64(b[at : at+8])))
			at += 8
		case opString:
			var value []byte
			if size, ok := readSmall(b, at); ok {
				value, at = b[at+1:at+1+size], at+1+size
			} else {
				value, at = readBytes(b, at)
				if at < 0 {
					return 0, s.locate(errShort, b)
				}
			}
			if !s.column.AppendText(value) {
				return 0, s.locate(errUTF8, b)
			}
		case opBytes:
			var value []byte
			value, at = readBytes(b, at)
			if at < 0 {
				return 0, s.locate(errShort, b)
			}
			s.column.AppendBytes(value)
		case opEnum:
			index, next, err := readIndex(b, at, len(s.writer.symbols), kindEnum)
			if err != nil {
				return 0, s.locate(err, b)
			}
			s.column.AppendString(s.writer.symbols[index])
			at = next
		case opBlocks:
			s = s.next
			s.left, s.index = 0, -1
			fallthrough
		case opElement:
			if s.left == 0 {
				var err error
				if count, ok := readSmall(b, at); ok {
					s.left, at = int64(count), at+1
				} else {
					s.left, at, err = readBlock(s.writer, b, at)
					if err != nil {
						return 0, s.locate(err, b)
					}
				}
				if s.left == 0 {
					if s.column.ID == arrow.MAP {
						s.column.EndMap()
					} else {
						s.column.EndList()
					}
					break
				}
				if !m.budget.Spend(s.left, s.column.Children[len(s.column.Children)-1]) {
					return 0, s.locate(typed.ErrTooLarge, b)
				}
			}
			s.left, s.index, s.elementAt = s.left-1, s.index+1, at
			s = &s.body[0]
			continue
		case opUnion:
			index, next, err := readIndex(b, at, len(s.branches), kindUnion)
			if err != nil {
				return 0, s.locate(err, b)
			}
			s, at = &s.branches[index][0], next
			continue
		case opSkipLong:
			_, at = readLong(b, at)
			if at < 0 {
				return 0, s.locate(errShort, b)
			}
		case opSkipBytes:
			if size, ok := readSmall(b, at); ok {
				at += 1 + size
				break
			}
			_, at = readBytes(b, at)
			if at < 0 {
				return 0, s.locate(errShort, b)
			}
		case opSkipFixed:
			if s.size > len(b)-at {
				return 0, s.locate(errShort, b)
			}
			at += s.size
		default:
			var err error
			if at, err = s.call(b, at); err != nil {
				return 0, s.locate(err, b)
			}
		}
		s = s.next
	}
	return at, nil
}

// locate puts the whole path of a step into its error.
func (s *step) locate(err error, b []byte) error {
	if s.path != "" {
		err = typed.InField(err, s.path)
	}
	switch outer := s.enclosing; {
	case outer == nil:
		return err
	case outer.op == opElement:
		err = outer.locateElement(err, b)
	}
	return s.enclosing.locate(err, b)
}

func (s *step) locateElement(err error, b []byte) error {
	const longestKeyShown = 100
	if s.writer.kind == kindMap {
		if key, next := readBytes(b, s.elementAt); next >= 0 && len(key) <= longestKeyShown {
			return typed.AtKey(err, string(key))
		}
	}
	return typed.AtIndex(err, s.index)
}
