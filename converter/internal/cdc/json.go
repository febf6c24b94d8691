package cdc

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/extjson"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
	"github.com/karrow-go/karrow/internal/base/jsontext"
)

var errNotRow = discreet.New("it is neither an object, nor one in a string")

// A member is one of an object's, as it was written. The name has its quotes.
type member struct{ name, value []byte }

// An object is a value that is expected to be one. Its text is nil if it is null or missing.
type object struct {
	text    []byte
	members []member
}

type jsonFlattener struct {
	// placeholders are without white space. None has fewer bytes than shortest, or more than longest.
	placeholders      map[string]bool
	shortest, longest int

	envelope, document    jsonscan.Scanner
	before, after, source object
	op, millis, update    []byte

	flat, unchanged, plain []byte
	compact                bytes.Buffer
}

// JSON flattens envelopes that have no wrapping of Connect's around them.
func JSON(placeholder string) Flatten {
	f := &jsonFlattener{placeholders: map[string]bool{}, shortest: math.MaxInt}
	add := func(form string) {
		f.placeholders[form] = true
		f.shortest, f.longest = min(f.shortest, len(form)), max(f.longest, len(form))
	}
	for _, text := range Texts(placeholder) {
		quoted := string(jsontext.AppendString(nil, text))
		add(quoted)
		add("[" + quoted + "]")
		add("{" + quoted + ":" + quoted + "}")
	}
	var numbers []byte
	for _, b := range []byte(placeholder) {
		numbers = strconv.AppendInt(append(numbers, ','), int64(int8(b)), 10)
	}
	add("[" + string(numbers[1:]) + "]")
	return f.flatten
}

func (f *jsonFlattener) flatten(envelope []byte) ([]byte, error) {
	if err := f.scan(envelope); err != nil {
		return nil, err
	}
	op := bytes.Trim(f.op, `"`)
	field, allUnchanged, err := RowOf(op, f.after.text != nil)
	if err != nil {
		return nil, err
	}
	f.flat, f.unchanged = append(f.flat[:0], '{'), f.unchanged[:0]
	switch field {
	case After:
		err = f.appendRow(&f.after)
	case Before:
		err = f.appendRow(&f.before)
	}
	if err != nil {
		return nil, typed.InField(err, field)
	}
	f.flat = append(append(f.flat, `"`+converter.CDCOp+`":`...), f.op...)
	f.appendSource()
	f.appendOurs(converter.CDCTime, f.millis)
	if allUnchanged {
		f.unchanged = append(f.unchanged, `,"`+converter.AllUnchanged+`"`...)
		f.appendOurs(updateField, f.update)
	}
	if len(f.unchanged) > 0 {
		f.unchanged[0] = '['
		f.unchanged = append(f.unchanged, ']')
		f.appendOurs(converter.CDCUnchanged, f.unchanged)
	}
	f.flat = append(f.flat, '}')
	return f.flat, nil
}

// scan checks the syntax, and finds the envelope's parts.
func (f *jsonFlattener) scan(envelope []byte) error {
	s := &f.envelope
	i, err := s.Load(envelope)
	if err != nil {
		return err
	}
	f.before.text, f.after.text, f.source.text, f.op, f.millis, f.update = nil, nil, nil, nil, nil, nil
	if s.Text[i] != '{' {
		if err := s.Check(); err != nil {
			return err
		}
		return ErrNoEnvelope
	}
	i, more := s.Open(i, '}')
	for more {
		name, at, err := s.Key(i)
		if err != nil {
			return err
		}
		if i, err = f.scanMember(name, at); err != nil {
			return err
		}
		if i, more, err = s.Next(i, '}'); err != nil {
			return err
		}
	}
	return s.End(i)
}

func (f *jsonFlattener) scanMember(name []byte, at int) (end int, err error) {
	s, into := &f.envelope, new([]byte)
	switch string(name) {
	case Before:
		return f.before.scan(s, at)
	case After:
		return f.after.scan(s, at)
	case Source:
		return f.source.scan(s, at)
	case Op:
		into = &f.op
	case Millis:
		into = &f.millis
	case "updateDescription":
		into = &f.update
	}
	*into, end, err = valueAt(s, at)
	return end, err
}

// valueAt gives nil for a null.
func valueAt(s *jsonscan.Scanner, at int) (text []byte, end int, err error) {
	end, err = s.Skip(at, 1)
	if err != nil || jsonscan.IsNull(s.Text, at) {
		return nil, end, err
	}
	return s.Text[at:end], end, nil
}

func (o *object) scan(s *jsonscan.Scanner, at int) (end int, err error) {
	o.members = o.members[:0]
	if s.Text[at] != '{' {
		o.text, end, err = valueAt(s, at)
		return end, err
	}
	i, more := s.Open(at, '}')
	for more {
		if s.Text[i] != '"' {
			return i, s.Unexpected(i, "a quoted name")
		}
		nameEnd, err := s.Skip(i, 0)
		if err != nil {
			return i, err
		}
		colon := jsonscan.Space(s.Text, nameEnd)
		if s.Text[colon] != ':' {
			return i, s.Unexpected(colon, "a colon")
		}
		start := jsonscan.Space(s.Text, colon+1)
		if end, err = s.Skip(start, 2); err != nil {
			return i, err
		}
		o.members = append(o.members, member{s.Text[i:nameEnd], s.Text[start:end]})
		if i, more, err = s.Next(end, '}'); err != nil {
			return i, err
		}
	}
	o.text = s.Text[at:i]
	return i, nil
}

func (f *jsonFlattener) appendRow(row *object) error {
	if row.text == nil {
		return nil
	}
	if row.text[0] == '"' {
		if err := f.openDocument(row); err != nil {
			return err
		}
	}
	if row.text == nil || row.text[0] != '{' {
		return errNotRow
	}
	for _, m := range row.members {
		if bytes.HasPrefix(m.name, []byte(`"cdc_`)) {
			if err := CheckName(string(m.name[1 : len(m.name)-1])); err != nil {
				return err
			}
		}
		if len(m.value) >= f.shortest && f.isPlaceholder(m.value) {
			m.value, f.unchanged = []byte("null"), append(append(f.unchanged, ','), m.name...)
		}
		f.appendMember(m)
	}
	return nil
}

func (f *jsonFlattener) appendMember(m member) {
	f.flat = append(append(append(append(f.flat, m.name...), ':'), m.value...), ',')
}

func (f *jsonFlattener) isPlaceholder(value []byte) bool {
	const mostIndented = 16
	if value[0] != '"' && len(value) <= mostIndented*f.longest && bytes.ContainsAny(value, " \t\r\n") {
		f.compact.Reset()
		if json.Compact(&f.compact, value) == nil {
			value = f.compact.Bytes()
		}
	}
	return len(value) <= f.longest && f.placeholders[string(value)]
}

// openDocument replaces a string of extended JSON by the plain JSON that it stands for.
func (f *jsonFlattener) openDocument(row *object) error {
	s := &f.document
	_, _ = s.Load(row.text) // It has been read before.
	content, _, err := s.String(0)
	if err != nil {
		return err
	}
	f.plain = append(f.plain[:0], content...)
	start, err := s.Load(f.plain)
	if err == nil {
		err = s.Check()
	}
	if err != nil {
		return err
	}
	f.plain, _ = extjson.AppendPlain(f.plain[:0], s, start)
	_, _ = s.Load(f.plain)
	_, err = row.scan(s, 0)
	return err
}

// appendSource leaves out nulls, of which inference would warn. It prefers the source's time.
func (f *jsonFlattener) appendSource() {
	if f.source.text == nil {
		return
	}
	f.flat = append(f.flat, `,"`+converter.CDCSource+`":`...)
	if f.source.text[0] != '{' {
		f.flat = append(f.flat, f.source.text...)
		return
	}
	f.flat = append(f.flat, '{')
	for _, m := range f.source.members {
		if m.value[0] == 'n' {
			continue
		}
		f.appendMember(m)
		if string(m.name) == `"`+Millis+`"` {
			f.millis = m.value
		}
	}
	f.flat = append(bytes.TrimSuffix(f.flat, []byte(",")), '}')
}

func (f *jsonFlattener) appendOurs(name string, value []byte) {
	if value != nil {
		f.flat = append(append(append(append(f.flat, `,"`...), name...), `":`...), value...)
	}
}
