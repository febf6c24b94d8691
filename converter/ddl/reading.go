package ddl

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/timetext"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

var encodings = []string{typed.JSONFormat, typed.HexEncoding, typed.Base64Encoding}

// dataType reads a type with the words that say how it is read, as a nameless field.
func (p *parser) dataType(depth int) arrow.Field {
	if err := p.columns.Add(depth); err != nil {
		p.fail(p.token, "%v", err)
	}
	field := p.bareType(depth)
	for {
		// Without its string, such a word is the next field's name, and a comma is missing.
		switch at := p.token; {
		case (at.is("FORMAT") || at.is("ZONE")) && p.peek().kind != wordToken:
			field = p.formatOrZone(field)
		case at.is("NULL") && p.peek().is("IF"):
			field = p.nullIf(field)
		case at.is("TRUNCATE") && !isTypeName(p.peek()):
			p.advance()
			if id := field.Type.ID(); !timetext.IsTemporal(id) && !arrow.IsDecimal(id) && !arrow.IsInteger(id) {
				p.fail(at, "TRUNCATE applies only to integers, decimals, dates, times and timestamps")
			}
			field = typed.With(field, TruncateKey, "true")
		default:
			return field
		}
	}
}

// recordType reads the type of a whole record, which has no field to hold metadata.
func (p *parser) recordType() arrow.DataType {
	at := p.token
	field := p.dataType(0)
	if t, isStruct := field.Type.(*arrow.StructType); isStruct && p.err == nil && field.Metadata.Len() == 1 && typed.Encoding(field) != "" {
		fields := t.Fields()
		fields[0] = typed.With(fields[0], typed.RecordEncodingKey, typed.Encoding(field))
		return arrow.StructOf(fields...)
	}
	if field.HasMetadata() {
		p.fail(at, "JSON, FORMAT and ZONE need a field to belong to")
	}
	return field.Type
}

func (p *parser) formatOrZone(field arrow.Field) arrow.Field {
	keyword, key := p.advance(), FormatKey
	if keyword.is("ZONE") {
		key = ZoneKey
	}
	at := p.token
	value := p.quoted()
	if key == FormatKey && slices.Contains(encodings, strings.ToLower(value)) {
		field = typed.With(field, EncodingKey, strings.ToLower(value))
		if err := typed.CheckEncoding(field); err != nil {
			p.fail(at, "%v", err)
		}
		return field
	}
	field = typed.With(field, key, value)
	if !timetext.IsTemporal(field.Type.ID()) {
		exception := map[string]string{FormatKey: ", unless it is 'json', 'hex' or 'base64'"}[key]
		p.fail(keyword, "%s applies only to dates, times and timestamps%s", keyword.text, exception)
	} else if _, err := timetext.New(field); err != nil {
		p.fail(at, "%v", err)
	}
	return field
}

func (p *parser) nullIf(field arrow.Field) arrow.Field {
	const most = 16
	p.advance()
	at := p.advance()
	texts := append(typed.NullIf(field), p.quoted())
	if len(texts) > most {
		p.fail(at, "a field takes NULL IF at most %d times", most)
	}
	list, _ := json.Marshal(texts) // strings always can be
	return typed.With(field, NullIfKey, string(list))
}
