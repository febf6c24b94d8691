package avro

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/karrow-go/karrow/internal/typed"
)

// jsonCall writes a record as JSON text, where a recursive type has run out of
// columns. Unions are not tagged, logical types are their underlying ones, and
// bytes are base64.
func (m *Binding) jsonCall(n *node, column *typed.Column) call {
	return func(b []byte, at int) (int, error) {
		before := len(column.Bytes())
		w := jsonWriter{b: b, at: at, text: column.Bytes(), limit: before + int(m.budget)}
		if err := w.value(n, 0); err != nil {
			return 0, err
		}
		m.budget -= typed.Budget(len(w.text) - before)
		column.EndBytes(w.text)
		return w.at, nil
	}
}

type jsonWriter struct {
	b     []byte
	at    int
	text  []byte
	limit int
}

func (w *jsonWriter) value(n *node, depth int) error {
	if depth > typed.MaxDepth {
		return typed.ErrTooDeep
	}
	if len(w.text) > w.limit {
		return typed.ErrTooLarge
	}
	switch n.kind {
	case kindRecord:
		w.text = append(w.text, '{')
		for i, f := range n.fields {
			w.separate(i)
			w.quote(f.name)
			w.text = append(w.text, ':')
			if err := w.value(f.node, depth+1); err != nil {
				return err
			}
		}
		w.text = append(w.text, '}')
		return nil
	case kindArray:
		return w.blocks(n, '[', ']', depth+1)
	case kindMap:
		return w.blocks(n, '{', '}', depth+1)
	case kindUnion:
		index, next, err := readIndex(w.b, w.at, len(n.branches), kindUnion)
		if err != nil {
			return err
		}
		w.at = next
		return w.value(n.branches[index], depth)
	}
	err := w.scalar(n)
	if w.at < 0 {
		return errShort
	}
	return err
}

func (w *jsonWriter) scalar(n *node) error {
	var raw []byte
	switch n.kind {
	case kindNull:
		w.text = append(w.text, "null"...)
	case kindBoolean:
		if raw, w.at = readFixed(w.b, w.at, 1); w.at < 0 || raw[0] > 1 {
			return errBoolean
		}
		w.text = strconv.AppendBool(w.text, raw[0] == 1)
	case kindInt, kindLong:
		var value int64
		value, w.at = readLong(w.b, w.at)
		w.text = strconv.AppendInt(w.text, value, 10)
	case kindFloat, kindDouble:
		var value float64
		if value, w.at = readFloat(n, w.b, w.at); math.IsNaN(value) || math.IsInf(value, 0) {
			w.quote(strconv.FormatFloat(value, 'g', -1, 64))
		} else {
			w.text = strconv.AppendFloat(w.text, value, 'g', -1, 64)
		}
	case kindEnum:
		index, next, err := readIndex(w.b, w.at, len(n.symbols), kindEnum)
		if err != nil {
			return err
		}
		w.at = next
		w.quote(n.symbols[index])
	case kindString:
		if raw, w.at = readBytes(w.b, w.at); !utf8.Valid(raw) {
			return errUTF8
		}
		w.quote(string(raw))
	default:
		raw, w.at = readRaw(n, w.b, w.at)
		w.text = append(base64.StdEncoding.AppendEncode(append(w.text, '"'), raw), '"')
	}
	return nil
}

func (w *jsonWriter) blocks(n *node, opening, closing byte, depth int) error {
	w.text = append(w.text, opening)
	for index := 0; ; {
		count, next, err := readBlock(n, w.b, w.at)
		if err != nil {
			return err
		}
		if w.at = next; count == 0 {
			w.text = append(w.text, closing)
			return nil
		}
		for range count {
			w.separate(index)
			index++
			if n.kind == kindMap {
				if err := w.value(&node{kind: kindString}, depth); err != nil {
					return err
				}
				w.text = append(w.text, ':')
			}
			if err := w.value(n.element, depth); err != nil {
				return err
			}
		}
	}
}

func (w *jsonWriter) separate(index int) {
	if index > 0 {
		w.text = append(w.text, ',')
	}
}

func (w *jsonWriter) quote(text string) {
	quoted, _ := json.Marshal(text) // strings always can be
	w.text = append(w.text, quoted...)
}
