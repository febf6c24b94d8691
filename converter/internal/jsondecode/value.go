package jsondecode

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/internal/extjson"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	// fastIntDigits always fit an int64, and fastFloatDigits a float64's mantissa.
	fastIntDigits   = 18
	fastFloatDigits = 15
)

var (
	errWrongKind = discreet.New("a value of another kind")
	errNotBase64 = discreet.New("it is not base64")
	errWrongSize = discreet.New("it has another length")

	powersOfTen = [fastFloatDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

	// continuesNumber has the bytes that send a number on to the general path.
	continuesNumber = [256]bool{'.': true, 'e': true, 'E': true}
)

// value appends the value at i to n. It takes each type's usual spelling itself,
// and leaves the rest, errors included, to anyValue.
func (b *Binding) value(n *node, i int) (int, error) {
	text := b.Text
	switch first := text[i]; n.kind {
	case stringKind:
		if first == '"' {
			if end := jsonscan.PlainEnd(text, i+1); text[end] == '"' {
				n.column.AppendBytes(text[i+1 : end])
				return end + 1, nil
			}
			extended, end, err := b.AppendString(n.column.Bytes(), i)
			n.column.EndBytes(extended)
			return end, err
		}
	case int64Kind, smallIntKind:
		start := afterSign(first, i)
		v, end := digits(text, start, 0)
		if uint(end-start-1) >= fastIntDigits || continuesNumber[text[end]] || text[start] == '0' && end-start > 1 {
			break
		}
		if start > i {
			v = -v
		}
		if n.kind == int64Kind {
			n.column.AppendInt64(v)
			return end, nil
		}
		if v >= n.least && (v < 0 || uint64(v) <= n.most) {
			n.column.AppendInt(v)
			return end, nil
		}
	case float64Kind:
		start := afterSign(first, i)
		v, end := digits(text, start, 0)
		whole, places := end-start, 0
		if text[end] == '.' && text[end+1]-'0' <= 9 {
			v, end = digits(text, end+1, v)
			places = end - start - whole - 1
		}
		if whole == 0 || whole+places > fastFloatDigits || continuesNumber[text[end]] || text[start] == '0' && whole > 1 {
			break
		}
		// Both operands are exact, so the quotient is correctly rounded.
		f := float64(v) / powersOfTen[places]
		if start > i {
			f = -f
		}
		n.column.AppendFloat64(f)
		return end, nil
	case boolKind:
		if word := text[i : i+5]; string(word[:4]) == "true" {
			n.column.AppendBool(true)
			return i + 4, nil
		} else if string(word) == "false" {
			n.column.AppendBool(false)
			return i + 5, nil
		}
	case timeKind:
		if first != '"' {
			break
		}
		if end := jsonscan.PlainEnd(text, i+1); text[end] == '"' {
			if v, err := n.time.Read(text[i+1 : end]); err == nil {
				n.column.AppendInt(v)
				return end + 1, nil
			}
		}
	case structKind:
		if first == '{' {
			return b.object(n, i)
		}
	case listKind:
		if first == '[' {
			return b.list(n, i)
		}
	case mapKind:
		if first == '{' {
			return b.mapObject(n, i)
		}
		if first == '[' && n.takesPairs {
			return b.pairs(n, i)
		}
	case specialKind:
		return b.specialValue(n.special, i)
	}
	return b.anyValue(n, i)
}

func afterSign(first byte, i int) int {
	if first == '-' {
		return i + 1
	}
	return i
}

// digits adds the digits at i to v, which may wrap.
func digits(text []byte, i int, v int64) (_ int64, end int) {
	for ; text[i]-'0' <= 9; i++ {
		v = v*10 + int64(text[i]-'0')
	}
	return v, i
}

func (b *Binding) anyValue(n *node, i int) (end int, err error) {
	if jsonscan.IsNull(b.Text, i) {
		n.column.AppendNull()
		return i + len("null"), nil
	}
	var content []byte
	quoted := b.Text[i] == '"' && n.kind != jsonKind
	if quoted {
		content, end, err = b.String(i)
	} else {
		end, err = b.Skip(i, n.depth)
		if err == nil {
			content = b.Text[i:end]
		}
	}
	if err != nil {
		return end, err
	}
	if n.kind == stringKind || n.kind == jsonKind {
		if !utf8.Valid(content) {
			return end, jsonscan.ErrNotUTF8
		}
		n.column.AppendBytes(content)
		return end, nil
	}
	rows := n.column.Len()
	if b.Text[i] == '{' {
		err = b.convertObject(n, i)
	} else {
		err = b.convert(n, content, quoted)
	}
	if err != nil {
		return end, n.column.Misfit(misfit(n, b.Text[i:end], err), rows, func() (string, bool) { return string(content), true })
	}
	return end, nil
}

// convert appends a scalar, given without its quotes.
func (b *Binding) convert(n *node, content []byte, quoted bool) error {
	column := n.column
	switch id := column.ID; {
	case n.kind == timeKind:
		read := n.time.ReadNumber
		if quoted {
			read = n.time.Read
		}
		v, err := read(content)
		column.AppendInt(v)
		return err
	case n.kind == boolKind:
		isTrue := bytes.EqualFold(content, []byte("true"))
		if !isTrue && !bytes.EqualFold(content, []byte("false")) {
			return errWrongKind
		}
		column.AppendBool(isTrue)
		return nil
	case quoted && (id == arrow.BINARY || id == arrow.FIXED_SIZE_BINARY):
		return b.convertBase64(n, content)
	case arrow.IsFloating(id):
		return convertFloat(n, content)
	}
	number, ok := jsonscan.ParseNumber(content)
	if !ok || n.numbers == nil {
		return errWrongKind
	}
	return n.numbers.AppendNumber(&number)
}

// convertObject appends a scalar that MongoDB or Debezium writes as an object, whose syntax has been checked.
func (b *Binding) convertObject(n *node, i int) error {
	if plain, _, ok := extjson.AppendScalar(nil, &b.Scanner, i); ok {
		return b.convert(n, bytes.Trim(plain, `"`), plain[0] == '"')
	}
	if n.numbers == nil && !arrow.IsFloating(n.column.ID) {
		return errWrongKind
	}
	parts, count, err := b.parts(i)
	if err != nil || count != 2 || !parts.IsDecimal() {
		return errWrongKind
	}
	return logical.Of(logical.VariableDecimalName, logical.Struct, nil).WriterTo(n.column).Struct(&parts)
}

func convertFloat(n *node, content []byte) (err error) {
	var f float64
	if number, ok := jsonscan.ParseNumber(content); ok {
		f, err = number.Float(8 * n.column.Width)
	} else if word, ok := jsonscan.NonFinite(content); ok {
		f = word
	} else {
		return errWrongKind
	}
	if n.kind == float64Kind {
		n.column.AppendFloat64(f)
	} else {
		n.column.AppendFloat32(float32(f))
	}
	return err
}

func (b *Binding) convertBase64(n *node, content []byte) error {
	value, err := b.base64(content)
	if err != nil {
		return err
	}
	if n.column.ID == arrow.BINARY && looksLikeHex(content) {
		b.options.Warnings.hex(n)
	}
	return appendBinary(n.column, value)
}

// looksLikeHex is true of few texts that are meant as base64: it wants a digit, and letters of one case.
func looksLikeHex(text []byte) bool {
	const leastTelling = 16
	if len(text) < leastTelling || len(text)%2 != 0 {
		return false
	}
	isHex := len(bytes.TrimLeft(text, "0123456789abcdef")) == 0 || len(bytes.TrimLeft(text, "0123456789ABCDEF")) == 0
	return isHex && bytes.ContainsAny(text, "0123456789")
}

// base64 returns bytes that are valid until the next call.
func (b *Binding) base64(content []byte) (_ []byte, err error) {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(content, '-') >= 0 || bytes.IndexByte(content, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	b.bytes, err = encoding.AppendDecode(b.bytes[:0], bytes.TrimRight(content, "=\r\n"))
	if err != nil {
		return nil, errNotBase64
	}
	return b.bytes, nil
}

func appendBinary(column *typed.Column, value []byte) error {
	switch {
	case column.ID == arrow.BINARY:
		column.AppendBytes(value)
	case len(value) == column.Width:
		column.AppendFixed(value)
	default:
		return errWrongSize
	}
	return nil
}

func (n *node) typeName() string {
	switch n.kind {
	case structKind:
		return "STRUCT"
	case listKind:
		return "ARRAY"
	case mapKind:
		return "MAP"
	}
	return ddl.Format(n.column.Type)
}
