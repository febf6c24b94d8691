package format

import (
	"encoding/base64"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/jsontext"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

// csvStyle writes RFC 4180 fields. Null is an empty field and empty text is "",
// as in PostgreSQL; encoding/csv cannot tell the two apart.
type csvStyle struct {
	style
	opts    Options
	json    *jsonStyle
	escaped []byte
}

func newCSV(out io.Writer, schema *arrow.Schema, opts Options) Writer {
	c := &csvStyle{opts: opts, json: newJSONInQuotes()}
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

// newJSONInQuotes writes JSON with each quote doubled, which spares a second pass.
func newJSONInQuotes() *jsonStyle {
	const quote = `""`
	var single []byte
	json := &jsonStyle{style{null: "null", quote: quote, quotesPlainText: true}}
	json.text = func(dst []byte, s string) []byte {
		single = jsontext.AppendString(single[:0], s)
		return appendDoublingQuotes(dst, asText(single))
	}
	json.binary = func(dst, b []byte) []byte {
		return append(base64.StdEncoding.AppendEncode(append(dst, quote...), b), quote...)
	}
	json.nested = func(arr arrow.Array) appender {
		if m, ok := arr.(*array.Map); !ok || m.Keys().DataType().ID() == arrow.STRING {
			return json.container(arr)
		}
		// Other keys are JSON within JSON, so their quotes must be doubled last.
		entries := newJSONStyle(jsontext.AppendBase64).container(arr)
		return func(dst []byte, row int) []byte {
			single = entries(single[:0], row)
			return appendDoublingQuotes(dst, asText(single))
		}
	}
	return json
}

// asJSON needs no guards: a container is no formula, and its JSON is safe for a terminal.
func (c *csvStyle) asJSON(arr arrow.Array) appender {
	value := c.json.nested(arr)
	return func(dst []byte, row int) []byte {
		start := len(dst)
		dst = value(append(dst, '"'), row)
		if inside := dst[start+1:]; !needsQuotes(asText(inside)) {
			return append(dst[:start], inside...)
		}
		return append(dst, '"')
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
	return append(appendDoublingQuotes(dst, s), '"')
}

// appendDoublingQuotes has no branch to mispredict: a quote follows every byte, and the next may overwrite it.
func appendDoublingQuotes(dst []byte, s string) []byte {
	const piece = 4 << 10 // so that a large value needs no room for twice its size
	dst = slices.Grow(dst, len(s))
	for ; len(s) > 0; s = s[min(len(s), piece):] {
		end := len(dst)
		dst = slices.Grow(dst, 2*piece)[:end+2*piece]
		for _, b := range []byte(s[:min(len(s), piece)]) {
			dst[end+1], dst[end] = '"', b
			end += int(sizeInQuotes[b])
		}
		dst = dst[:end]
	}
	return dst
}

var sizeInQuotes = func() (sizes [256]uint8) {
	for b := range sizes {
		sizes[b] = 1
	}
	sizes['"'] = 2
	return sizes
}()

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
