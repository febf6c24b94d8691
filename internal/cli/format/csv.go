package format

import (
	"encoding/base64"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/jsontext"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

// csvStyle writes RFC 4180 fields. Null is an empty field and empty text is "",
// as in PostgreSQL; encoding/csv cannot tell the two apart.
type csvStyle struct {
	style
	opts            Options
	json            *jsonStyle
	inJSON, escaped []byte
}

func newCSV(out io.Writer, schema *arrow.Schema, opts Options) Writer {
	c := &csvStyle{opts: opts, json: newJSONStyle(jsontext.AppendBase64)}
	c.style = style{text: c.appendText, binary: appendCSVBinary, nested: c.asJSON}

	var header []byte
	for i, field := range schema.Fields() {
		if i > 0 {
			header = append(header, ',')
		}
		header = c.appendText(header, field.Name)
		if i == 0 && opts.QuoteFirstName && header[0] != '"' {
			header = []byte(`"` + string(header) + `"`)
		}
	}
	return &lineWriter{out: out, compile: c.line, pending: append(header, '\n')}
}

func (c *csvStyle) line(rec arrow.Record) appender {
	fields := make([]appender, rec.NumCols())
	for i, column := range rec.Columns() {
		fields[i] = c.compile(column)
	}
	return func(dst []byte, row int) []byte {
		for i, field := range fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = field(dst, row)
		}
		return dst
	}
}

func (c *csvStyle) asJSON(arr arrow.Array) appender {
	value := c.json.container(arr)
	return func(dst []byte, row int) []byte {
		c.inJSON = value(c.inJSON[:0], row)
		return c.appendText(dst, asText(c.inJSON))
	}
}

func (c *csvStyle) appendText(dst []byte, s string) []byte {
	if c.opts.Terminal {
		c.escaped = safetext.Append(c.escaped[:0], s)
		s = asText(c.escaped)
	}
	guard := !c.opts.VerbatimCSV && isFormula(s)
	if !guard && !needsQuotes(s) {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	if guard {
		dst = append(dst, '\'')
		if c.opts.OnFormula != nil {
			c.opts.OnFormula()
		}
	}
	copied := 0
	for i := range len(s) {
		if s[i] == '"' {
			dst, copied = append(dst, s[copied:i+1]...), i // The quote is copied twice.
		}
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendCSVBinary(dst, b []byte) []byte {
	if len(b) == 0 {
		return append(dst, `""`...)
	}
	return base64.StdEncoding.AppendEncode(dst, b)
}

// Some spreadsheets split at semicolons and tabs too.
var quotedInCSV = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true}

func needsQuotes(s string) bool {
	if s == "" || s[0] == ' ' || s[len(s)-1] == ' ' {
		return true
	}
	for i := range len(s) {
		if quotedInCSV[s[i]] {
			return true
		}
	}
	return false
}

// isFormula reports whether a spreadsheet would evaluate s. It looks past
// apostrophes already there, so that adding one can always be undone.
func isFormula(s string) bool {
	for len(s) > 0 && (s[0] == '\'' || s[0] == ' ') {
		s = s[1:]
	}
	if s == "" {
		return false
	}
	switch s[0] {
	case '=', '@', '\t', '\r':
		return true
	case '+', '-':
		return strings.TrimLeft(s[1:], "0123456789.") != "" // A signed number is no formula.
	}
	return false
}
