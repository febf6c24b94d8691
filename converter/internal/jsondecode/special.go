package jsondecode

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var (
	errNotHex  = discreet.New("it is not hex")
	errNotPair = discreet.New("an entry of a map is not a pair of a key and a value")
)

// special is what DDL or the writer's schema says of a field's values beyond their type.
// Other fields pay nothing for it.
type special struct {
	// plain reads the values to which none of this applies.
	plain    *node
	nullIf   []string
	encoding string
	// nested reads the JSON inside a string.
	nested  *Binding
	carrier logical.Carrier
	logical *logical.Writer // or nil
}

func withSpecial(n *node, at place) (*node, error) {
	field := n.column.Field
	s := &special{plain: n, nullIf: typed.NullIf(field), encoding: typed.Encoding(field)}
	if field.Name == "" && at.depth == 0 {
		s.encoding = typed.RecordEncoding(field.Type)
	}
	if at.written != nil {
		t := logical.Marked(*at.written)
		staysAsWritten := n.column.ID == arrow.STRING && at.asWritten != nil && at.asWritten(t)
		if !staysAsWritten {
			s.carrier, s.logical = t.Carrier(), t.WriterTo(n.column)
		}
	}
	if s.nullIf == nil && s.encoding == "" && s.logical == nil {
		return n, nil
	}
	s.nested = &Binding{root: n}
	return &node{kind: specialKind, column: n.column, depth: n.depth, path: n.path, special: s}, typed.CheckEncoding(field)
}

// BindText is for the strings of another format. It returns nil unless DDL says something of
// the column's. The function appends the contents of one.
func BindText(column *typed.Column) func(text []byte) error {
	if typed.Encoding(column.Field) == "" && typed.NullIf(column.Field) == nil {
		return nil
	}
	n, err := newNode(column, place{depth: 1})
	b := &Binding{allowance: column.Allowance()}
	return func(text []byte) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(n.special.nullIf, string(text)):
			column.AppendNull()
			return nil
		case n.special.encoding != "":
			b.budget = b.allowance.For(len(text))
			return b.encoded(n.special, text)
		case column.ID == arrow.STRING || column.ID == arrow.BINARY:
			return appendText(column, text)
		}
		return b.convert(n.special.plain, text, true)
	}
}

func (b *Binding) specialValue(s *special, i int) (end int, err error) {
	first, column := b.Text[i], s.plain.column
	isContainer := first == '[' || first == '{' && (s.logical == nil || s.carrier != logical.Struct)
	if isContainer || jsonscan.IsNull(b.Text, i) {
		return b.value(s.plain, i)
	}
	rows := column.Len()
	var content []byte
	if first == '"' {
		content, end, err = b.String(i)
	} else if end, err = b.Skip(i, s.plain.depth); err == nil {
		content = b.Text[i:end]
	}
	if err != nil {
		return end, err
	}
	switch {
	case slices.Contains(s.nullIf, string(content)):
		column.AppendNull()
	case s.logical != nil && s.carrier == logical.Integer && first != '"':
		err = appendCount(s.logical, content)
	case s.logical != nil && s.carrier == logical.Text && first == '"':
		err = s.logical.Bytes(content)
	case s.logical != nil && s.carrier == logical.Bytes && first == '"':
		if content, err = b.base64(content); err == nil {
			err = s.logical.Bytes(content)
		}
	case first == '{':
		var parts logical.Parts
		if parts, _, err = b.parts(i); err == nil {
			err = s.logical.Struct(&parts)
		}
	case s.encoding != "" && first == '"':
		err = b.encoded(s, content)
	default:
		return b.value(s.plain, i)
	}
	if _, isWithin := errors.AsType[*typed.PathError](err); err == nil || isWithin || errors.Is(err, typed.ErrBatchFull) {
		return end, err
	}
	return end, column.Misfit(misfit(s.plain, b.Text[i:end], err), rows, func() (string, bool) { return string(contentOfAny(b.Text[i:end])), true })
}

func appendCount(to *logical.Writer, content []byte) error {
	number, ok := jsonscan.ParseNumber(content)
	if !ok {
		return errWrongKind
	}
	count, err := number.Int(0, math.MinInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	return to.Integer(count)
}

// parts reads an object whose syntax has been checked, and counts its members.
func (b *Binding) parts(i int) (parts logical.Parts, count int, _ error) {
	for i, more := b.Open(i, '}'); more; count++ {
		key, at, err := b.Key(i)
		if err != nil {
			return parts, count, err
		}
		name := string(key)
		end, _ := b.Skip(at, 0)
		if b.Text[at] == '"' {
			err = b.setBytes(&parts, name, at)
		} else if number, ok := jsonscan.ParseNumber(b.Text[at:end]); ok {
			var value int64
			value, err = number.Int(0, math.MinInt64, math.MaxInt64)
			parts.SetInteger(name, value)
		}
		if err != nil {
			return parts, count, err
		}
		i, more, _ = b.Next(end, '}')
	}
	return parts, count, nil
}

func (b *Binding) setBytes(parts *logical.Parts, name string, at int) error {
	content, _, err := b.String(at)
	if err == nil && name == "value" {
		content, err = b.base64(content)
	}
	parts.SetBytes(name, bytes.Clone(content))
	return err
}

// encoded appends the value that a string holds.
func (b *Binding) encoded(s *special, content []byte) (err error) {
	switch s.encoding {
	case typed.JSONFormat:
		return b.nestedJSON(s.nested, content)
	case typed.HexEncoding:
		content, err = b.hex(content)
	default:
		content, err = b.base64(content)
	}
	switch column := s.plain.column; {
	case err != nil:
		return err
	case arrow.IsNested(column.ID) || s.plain.kind == jsonKind:
		return b.nestedJSON(s.nested, content)
	case arrow.IsDecimal(column.ID):
		return s.plain.numbers.Append(content, int(column.Type.(arrow.DecimalType).GetScale()))
	case column.ID == arrow.STRING:
		return appendText(column, content)
	}
	return appendBinary(s.plain.column, content)
}

func appendText(column *typed.Column, text []byte) error {
	if column.ID == arrow.STRING && !utf8.Valid(text) {
		return jsonscan.ErrNotUTF8
	}
	column.AppendBytes(text)
	return nil
}

// hex passes over a prefix as C and PostgreSQL write it, and the dashes of a UUID.
func (b *Binding) hex(content []byte) (_ []byte, err error) {
	for _, prefix := range [...]string{"0x", `\x`} {
		content = bytes.TrimPrefix(content, []byte(prefix))
	}
	b.bytes = b.bytes[:0]
	for group := range bytes.SplitSeq(content, []byte("-")) {
		b.bytes, err = hex.AppendDecode(b.bytes, group)
		if err != nil || len(group) == 0 && len(content) > 0 {
			return nil, errNotHex
		}
	}
	return b.bytes, nil
}

// nestedJSON is never strict, since no survey looks inside a string.
func (b *Binding) nestedJSON(nested *Binding, text []byte) error {
	start, err := nested.Load(text)
	if err != nil {
		return err
	}
	row := nested.root.column.Len()
	for _, repeats := range [...]bool{false, true} {
		nested.options.Warnings, nested.budget, nested.hashes, nested.repeats = b.options.Warnings, b.budget, nested.hashes[:0], repeats
		var end int
		end, err = nested.value(nested.root, start)
		if err == nil {
			b.budget = nested.budget
			return nested.End(end)
		}
		if !errors.Is(err, errRepeatedKey) {
			break
		}
		nested.root.column.Truncate(row)
	}
	return err
}

// pairs reads a map that is written as an array of [key, value].
func (b *Binding) pairs(n *node, i int) (_ int, err error) {
	keys, values := n.children[0], n.children[1]
	i, more := b.Open(i, ']')
	for index := 0; more; index++ {
		if !b.budget.Spend(1, values.column) {
			return i, typed.ErrTooLarge
		}
		if i, err = b.pair(keys, values, i); err != nil {
			return i, typed.AtIndex(err, index)
		}
		if i, more, err = b.Next(i, ']'); err != nil {
			return i, err
		}
	}
	n.column.EndMap()
	return i, nil
}

func (b *Binding) pair(keys, values *node, i int) (_ int, err error) {
	if b.Text[i] != '[' {
		return i, errNotPair
	}
	i, more := b.Open(i, ']')
	for _, n := range [...]*node{keys, values} {
		if !more || n == keys && jsonscan.IsNull(b.Text, i) {
			return i, errNotPair
		}
		if i, err = b.value(n, i); err != nil {
			return i, err
		}
		if i, more, err = b.Next(i, ']'); err != nil {
			return i, err
		}
	}
	if more {
		return i, errNotPair
	}
	return i, nil
}

func contentOfAny(written []byte) []byte {
	if written[0] == '"' {
		return contentOf(written)
	}
	return written
}
