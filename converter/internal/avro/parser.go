package avro

import (
	"slices"
	"strings"
	"sync"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
)

// Parser reads the versions of schemas. Those repeat most of their fields word for
// word, and it reads such a field once. It is safe for concurrent use, and its zero
// value is ready.
type Parser struct {
	mu sync.Mutex
	// fields is by their text. It has none that defines or uses a name.
	fields map[string]*field
}

// Parse is the function [Parse].
func (p *Parser) Parse(text string, references ...string) (*Schema, error) {
	var err error
	schema := p.parseNewFields(text, references)
	if schema == nil {
		schema, err = Parse(text, references...)
	}
	if err == nil {
		schema.source = nil // It is large, and may lack fields.
	}
	return schema, err
}

// parseNewFields returns nil for all but a sound record in plain JSON.
func (p *Parser) parseNewFields(text string, references []string) *Schema {
	head, texts, tail, ok := splitFields(text)
	if !ok {
		return nil
	}
	fields, shorter, unknown := make([]*field, len(texts)), []byte(head), 0
	p.mu.Lock()
	for i, fieldText := range texts {
		fields[i] = p.fields[fieldText]
		if fields[i] != nil {
			continue
		}
		if unknown > 0 {
			shorter = append(shorter, ',')
		}
		shorter, unknown = append(shorter, fieldText...), unknown+1
	}
	p.mu.Unlock()
	schema, err := Parse(string(shorter)+tail, references...)
	if err != nil || schema.Ignored != nil || schema.root.kind != kindRecord || len(schema.root.fields) != unknown {
		return nil
	}

	root := schema.root
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range fields {
		if fields[i] == nil {
			fields[i], root.fields = root.fields[0], root.fields[1:]
			p.remember(texts[i], fields[i])
		}
	}
	root.fields = fields
	root.takesNoBytes = !slices.ContainsFunc(fields, func(f *field) bool { return !f.node.takesNoBytes })
	if repeatsName(fields) {
		return nil
	}
	return schema
}

func (p *Parser) remember(text string, f *field) {
	if p.fields == nil {
		p.fields = map[string]*field{}
	}
	if isNameless(f.node) {
		p.fields[strings.Clone(text)] = f
	}
}

func isNameless(n *node) bool {
	return n.name == "" && !slices.ContainsFunc(n.children(), func(child *node) bool { return !isNameless(child) })
}

func repeatsName(fields []*field) bool {
	names, count := make(map[string]struct{}, len(fields)), 0
	for _, f := range fields {
		names[f.name] = struct{}{}
		for _, alias := range f.aliases {
			names[alias] = struct{}{}
		}
		count += 1 + len(f.aliases)
	}
	return len(names) < count
}

// splitFields cuts a record's schema around and between its fields.
func splitFields(text string) (head string, fields []string, tail string, ok bool) {
	var s jsonscan.Scanner
	i, err := s.Load([]byte(text))
	if err != nil || len(text) > maxSchemaBytes || s.Text[i] != '{' {
		return "", nil, "", false
	}
	for i, more := s.Open(i, '}'); more; {
		name, valueAt, err := s.Key(i)
		switch {
		case err != nil, string(name) == "fields" && (ok || s.Text[valueAt] != '['):
			return "", nil, "", false
		case string(name) == "fields":
			fields, i, err = elements(&s, text, valueAt)
			if err == nil {
				head, tail, ok = text[:valueAt+1], text[i-1:], true
			}
		default:
			i, err = s.Skip(valueAt, 1)
		}
		if err == nil {
			i, more, err = s.Next(i, '}')
		}
		if err != nil {
			return "", nil, "", false
		}
	}
	return head, fields, tail, ok
}

func elements(s *jsonscan.Scanner, text string, i int) (texts []string, end int, err error) {
	i, more := s.Open(i, ']')
	for more {
		if end, err = s.Skip(i, 2); err != nil {
			return nil, 0, err
		}
		texts = append(texts, text[i:end])
		if i, more, err = s.Next(end, ']'); err != nil {
			return nil, 0, err
		}
	}
	return texts, i, nil
}
