// Package extjson turns MongoDB's extended JSON, in its legacy, canonical and relaxed
// forms, into plain JSON. What has no plain form, such as a regular expression, stays as it is.
package extjson

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
)

// AppendPlain appends the value at i, whose syntax has been checked.
func AppendPlain(dst []byte, s *jsonscan.Scanner, i int) (_ []byte, end int) {
	text, opener := s.Text, s.Text[i]
	if scalar, end, ok := AppendScalar(dst, s, i); ok {
		return scalar, end
	}
	if opener != '{' && opener != '[' {
		end, _ = s.Skip(i, 0)
		return append(dst, text[i:end]...), end
	}
	dst = append(dst, opener)
	i, more := s.Open(i, jsonscan.Closer(opener))
	for more {
		if opener == '{' {
			nameEnd, _ := s.Skip(i, 0)
			dst = append(append(dst, text[i:nameEnd]...), ':')
			i = jsonscan.Space(text, jsonscan.Space(text, nameEnd)+len(":"))
		}
		dst, i = AppendPlain(dst, s, i)
		i, more, _ = s.Next(i, jsonscan.Closer(opener))
		if more {
			dst = append(dst, ',')
		}
	}
	return append(dst, jsonscan.Closer(opener)), i
}

// AppendScalar reports false unless the value at i, whose syntax has been checked, is an object
// that stands for a number, a date, an ID or bytes.
func AppendScalar(dst []byte, s *jsonscan.Scanner, i int) (_ []byte, end int, ok bool) {
	if s.Text[i] != '{' || !bytes.HasPrefix(s.Text[jsonscan.Space(s.Text, i+1):], []byte(`"$`)) {
		return dst, i, false
	}
	name, at, err := s.Key(jsonscan.Space(s.Text, i+1))
	if err != nil {
		return dst, i, false
	}
	kind := string(name)
	valueEnd, _ := s.Skip(at, 0)
	value := s.Text[at:valueEnd]
	end, more, _ := s.Next(valueEnd, '}')
	if more && kind == "$binary" { // The legacy form has the subtype beside the bytes.
		if name, typeAt, err := s.Key(end); err == nil && string(name) == "$type" {
			end, _ = s.Skip(typeAt, 0)
			end, more, _ = s.Next(end, '}')
		}
	}
	var plain []byte
	switch {
	case more:
	case kind == "$numberInt", kind == "$numberLong", kind == "$numberDecimal", kind == "$numberDouble":
		plain = number(value)
	case kind == "$date":
		plain = date(s, at, value)
	case (kind == "$oid" || kind == "$uuid" || kind == "$binary" || kind == "$symbol") && value[0] == '"':
		plain = value
	case kind == "$binary":
		var binary struct{ Base64 json.RawMessage }
		if json.Unmarshal(value, &binary) == nil {
			plain = binary.Base64
		}
	}
	return append(dst, plain...), end, len(plain) > 0
}

func number(quoted []byte) []byte {
	text := bytes.Trim(quoted, `"`)
	if word := string(text); jsonscan.NumberSize(text) == len(text) || word == "NaN" || word == "Infinity" || word == "-Infinity" {
		return text
	}
	return nil
}

func date(s *jsonscan.Scanner, at int, value []byte) []byte {
	if value[0] == '"' {
		return value
	}
	if count, _, ok := AppendScalar(nil, s, at); ok {
		value = count
	}
	millis, err := strconv.ParseInt(string(value), 10, 64)
	instant := time.UnixMilli(millis).UTC()
	if err != nil || instant.Year() < 0 || instant.Year() > 9999 {
		return nil
	}
	return instant.AppendFormat(nil, `"2006-01-02T15:04:05.000Z"`)
}
