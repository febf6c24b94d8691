package avro

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	twmb "github.com/twmb/avro"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// readerOf gives the reader's record for a column of JSON text, or nil if it is from no reader's schema.
func (b *binder) readerOf(column *typed.Column) *node {
	text, hasReader := column.Field.Metadata.GetValue(readerKey)
	if !hasReader {
		return nil
	}
	if b.readers[text] == nil {
		named := linker{}
		parsed, err := twmb.Parse(text, laxNames)
		if err == nil {
			_, err = named.link(parsed.Root(), "")
		}
		if err != nil {
			b.err = fmt.Errorf("the reader's schema of %q: %w", column.Field.Name, err)
		}
		if b.readers == nil {
			b.readers = map[string]linker{}
		}
		b.readers[text] = named
	}
	name, _ := column.Field.Metadata.GetValue(readerNameKey)
	return b.readers[text][name]
}

// resolutions has one for each pair of a writer's and a reader's record.
type resolutions map[[2]*node]*resolution

type resolution struct {
	// matches has the reader's field for each of the writer's, or -1.
	matches []int
	// absent has the JSON for each of the reader's fields that the writer lacks.
	absent [][]byte
}

func namesOf(record *node) []arrow.Field {
	fields := make([]arrow.Field, len(record.fields))
	for i, f := range record.fields {
		fields[i] = evolve.WithList(arrow.Field{Name: f.name}, evolve.AliasesKey, f.aliases)
	}
	return fields
}

func (r resolutions) of(writer, reader *node) (*resolution, error) {
	if known := r[[2]*node{writer, reader}]; known != nil {
		return known, nil
	}
	made := &resolution{matches: evolve.Match(namesOf(writer), namesOf(reader)), absent: make([][]byte, len(reader.fields))}
	for i, f := range reader.fields {
		made.absent[i] = []byte("null")
		if f.fallback == "" || slices.Contains(made.matches, i) {
			continue
		}
		n, encoded, err := loadDefault(f.fallback)
		w := jsonWriter{b: encoded, limit: maxSchemaBytes}
		if err == nil {
			err = w.value(n, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("the default of %q: %w", f.name, err)
		}
		made.absent[i] = w.text
	}
	r[[2]*node{writer, reader}] = made
	return made, nil
}

// branchFor gives the part of a reader's type that takes a value, or nil.
func branchFor(writer, reader *node) *node {
	candidates := reader.branches
	if reader.kind != kindUnion {
		candidates = []*node{reader}
	}
	sameKind := func(n *node) bool { return n.kind == writer.kind }
	for _, suits := range []func(*node) bool{
		func(n *node) bool { return sameKind(n) && n.name == writer.name && n.namespace == writer.namespace },
		func(n *node) bool {
			return sameKind(n) && (n.name == writer.name || slices.Contains(n.aliases, writer.name))
		},
		func(n *node) bool { return slices.Contains(promotions[writer.kind], n.kind) },
		func(n *node) bool { return sameKind(n) && len(reader.valueBranches()) <= 1 },
	} {
		if at := slices.IndexFunc(candidates, suits); at >= 0 {
			return candidates[at]
		}
	}
	return nil
}

// as is [jsonWriter.value] under a reader's type, which may be nil.
func (w *jsonWriter) as(n, reader *node, depth int) error {
	switch {
	case reader == nil, n.kind == kindNull:
		return w.value(n, depth)
	case depth > typed.MaxDepth:
		return typed.ErrTooDeep
	case len(w.text) > w.limit:
		return typed.ErrTooLarge
	case n.kind == kindUnion:
		index, next, err := readIndex(w.b, w.at, len(n.branches), kindUnion)
		if err != nil {
			return err
		}
		w.at = next
		return w.as(n.branches[index], reader, depth)
	}
	switch branch := branchFor(n, reader); {
	case branch == nil:
		return fmt.Errorf("a value of type %s does not fit the reader's %s", n, reader)
	case n.kind == kindRecord:
		return w.record(n, branch, depth+1)
	case n.element != nil:
		return w.blocks(n, branch.element, depth+1)
	case n.kind == kindEnum:
		return w.symbol(n, branch)
	case n.kind == kindString, n.kind == kindBytes: // which are encoded alike
		return w.value(branch, depth)
	}
	return w.value(n, depth)
}

func (w *jsonWriter) symbol(n, reader *node) error {
	index, next, err := readIndex(w.b, w.at, len(n.symbols), kindEnum)
	if err != nil {
		return err
	}
	symbol := n.symbols[index]
	if !slices.Contains(reader.symbols, symbol) {
		symbol = reader.enumDefault
	}
	if symbol == "" {
		return errNoSymbol(n.symbols[index])
	}
	w.at, w.text = next, jsontext.AppendString(w.text, symbol)
	return nil
}

func errNoSymbol(symbol string) error {
	return fmt.Errorf("the reader's enum has neither the symbol %q nor a default", symbol)
}

// record writes the values in the writer's order, and then moves them into the reader's.
func (w *jsonWriter) record(n, reader *node, depth int) error {
	resolved, err := w.resolved.of(n, reader)
	if err != nil {
		return err
	}
	start, values := len(w.text), slices.Clone(resolved.absent)
	for i, f := range n.fields {
		if match, from := resolved.matches[i], len(w.text); match >= 0 {
			err = w.as(f.node, reader.fields[match].node, depth)
			values[match] = w.text[from:]
		} else {
			w.at, err = skip(f.node, w.b, w.at, depth)
		}
		if err != nil {
			return err
		}
	}
	end := len(w.text)
	w.text = append(w.text, '{')
	for i, f := range reader.fields {
		w.separate(i)
		w.text = append(append(jsontext.AppendString(w.text, f.name), ':'), values[i]...)
	}
	w.text = slices.Delete(append(w.text, '}'), start, end)
	return nil
}
