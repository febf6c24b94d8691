package format

import (
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/mattn/go-runewidth"

	"github.com/karrow-go/karrow/internal/base/jsontext"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

const (
	pageRows     = 200 // rows that are measured and printed together
	minCellWidth = 16  // text is never cut shorter to fit a screen
	maxCellWidth = 200
	maxCellBytes = 8 * maxCellWidth // more than can show, even of combining characters
	columnGap    = "  "
	ellipsis     = "…"
	tableNull    = "NULL"
)

// tableWriter prints a page of rows at a time. Columns only ever widen, and
// the header is repeated when they do.
type tableWriter struct {
	out     io.Writer
	screen  int
	cells   style
	header  table.Row
	columns []tableColumn
	page    []table.Row
	printed []int // the widths of the last page
}

type tableColumn struct {
	widest    int
	narrowest int  // the least width that it may be cut to
	elastic   bool // numbers and times are never cut
	align     text.Align
}

func newTable(out io.Writer, schema *arrow.Schema, screen int) Writer {
	// People read a table, so binary shows as text here and not as base64.
	json := newJSONStyle(func(dst, b []byte) []byte { return jsontext.AppendString(dst, asText(b)) })
	w := &tableWriter{out: out, screen: screen, cells: style{
		null:   tableNull,
		text:   appendCell,
		binary: func(dst, b []byte) []byte { return appendCell(dst, asText(b)) },
		nested: json.container,
	}}
	for _, field := range schema.Fields() {
		name, id := safetext.String(field.Name), field.Type.ID()
		width := text.StringWidthWithoutEscSequences(name)
		column := tableColumn{widest: width, narrowest: max(width, minCellWidth), align: text.AlignLeft}
		column.elastic = arrow.IsBaseBinary(id) || arrow.IsNested(id) || id == arrow.FIXED_SIZE_BINARY || id == arrow.DICTIONARY
		if arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id) {
			column.align = text.AlignRight
		}
		w.header, w.columns = append(w.header, name), append(w.columns, column)
	}
	return w
}

// appendCell quotes the text that would otherwise look like null or nothing.
func appendCell(dst []byte, s string) []byte {
	if s == "" || s == tableNull {
		return jsontext.AppendString(dst, s)
	}
	return safetext.Append(dst, s[:min(len(s), maxCellBytes+1)])
}

func (w *tableWriter) Write(rec arrow.Record) error {
	cells := make([]appender, rec.NumCols())
	for i, column := range rec.Columns() {
		cells[i] = w.cells.compile(column)
	}
	var scratch []byte
	for row := range int(rec.NumRows()) {
		line := make(table.Row, len(cells))
		for i, cell := range cells {
			scratch = cell(scratch[:0], row)
			if len(scratch) > maxCellBytes {
				scratch = append(scratch[:maxCellBytes], ellipsis...)
			}
			shown := safetext.String(asText(scratch)) // The cut may have split a character.
			line[i] = shown
			w.columns[i].widest = max(w.columns[i].widest, text.StringWidthWithoutEscSequences(shown))
		}
		w.page = append(w.page, line)
		if len(w.page) == pageRows {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *tableWriter) Flush() error {
	if len(w.page) == 0 {
		return nil
	}
	return w.printPage()
}

func (w *tableWriter) Close() error {
	if w.printed == nil { // Even without rows there is a header.
		return w.printPage()
	}
	return w.Flush()
}

func (w *tableWriter) printPage() error {
	widths := w.fit()
	configs := make([]table.ColumnConfig, len(widths))
	for i, width := range widths {
		align := w.columns[i].align
		configs[i] = table.ColumnConfig{
			Number: i + 1, Align: align, AlignHeader: align,
			WidthMin: width, WidthMax: width, WidthMaxEnforcer: cut,
		}
	}
	page := table.NewWriter()
	page.SetStyle(table.Style{
		Box:     table.BoxStyle{MiddleHorizontal: "─", MiddleSeparator: columnGap, MiddleVertical: columnGap},
		Options: table.Options{SeparateColumns: true, SeparateHeader: true},
	})
	page.SuppressTrailingSpaces()
	page.SetColumnConfigs(configs)
	if !slices.Equal(widths, w.printed) {
		page.AppendHeader(w.header)
	}
	page.AppendRows(w.page)
	_, err := io.WriteString(w.out, page.Render()+"\n")
	w.page, w.printed = w.page[:0], widths
	return err
}

// fit narrows the widest text columns until a row fits the screen.
func (w *tableWriter) fit() []int {
	widths := make([]int, len(w.columns))
	for limit := maxCellWidth; ; limit-- {
		total := -len(columnGap)
		for i, column := range w.columns {
			widths[i] = column.widest
			if column.elastic {
				widths[i] = min(column.widest, max(limit, column.narrowest))
			}
			total += widths[i] + len(columnGap)
		}
		if w.screen == 0 || total <= w.screen || limit == minCellWidth {
			return widths
		}
	}
}

func cut(cell string, width int) string { return runewidth.Truncate(cell, width, ellipsis) }
