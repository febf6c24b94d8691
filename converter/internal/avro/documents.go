package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/jsonc"

	"github.com/karrow-go/karrow/internal/base/textfile"
)

// An object is one of JSON's. A schema is an object, a string or a []any.
type object = map[string]any

// plainJSON takes a schema as people save it.
func plainJSON(text string) ([]byte, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("the schema is over %d MiB", maxSchemaBytes>>20)
	}
	text = textfile.SchemaIn(textfile.Decode(text))
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the schema is empty")
	}
	plain := jsonc.ToJSON([]byte(text)) // Java's parser allows comments, so .avsc files have them.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(plain, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("not JSON: line %d: %w", 1+bytes.Count(plain[:syntax.Offset], []byte("\n")), syntax)
	}
	return plain, nil
}

// A document is one text, taken apart: wherever a named type was defined, its full name stands.
type document struct {
	root        any
	definitions map[string]object
	// uses has the names that are referred to.
	uses []reference
}

// A reference is a name, and the namespace in which it was written.
type reference struct{ name, namespace string }

// meanings lists the full names that it may stand for, the likelier first.
func (r reference) meanings() []string {
	if r.namespace == "" || strings.Contains(r.name, ".") {
		return []string{strings.TrimPrefix(r.name, ".")}
	}
	return []string{r.namespace + "." + r.name, r.name}
}

func (d *document) defines(r reference) bool {
	return slices.ContainsFunc(r.meanings(), func(name string) bool { return d.definitions[name] != nil })
}

func readDocument(text string) (*document, error) {
	plain, err := plainJSON(text)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	d := &document{definitions: map[string]object{}}
	d.root, err = d.flatten(tree, "")
	return d, err
}

func isPrimitive(kind string) bool {
	return plainTypes[kind] != nil && kind != kindEnum && kind != kindFixed
}

// elementKeys says where a container keeps its elements' type.
var elementKeys = map[string]string{kindArray: "items", kindMap: "values"}

func isNamedKind(kind string) bool {
	return kind == kindRecord || kind == "error" || kind == kindEnum || kind == kindFixed
}

func (d *document) flatten(schema any, namespace string) (_ any, err error) {
	switch schema := schema.(type) {
	case string:
		if isPrimitive(schema) {
			return schema, nil
		}
		d.uses = append(d.uses, reference{schema, namespace})
		return reference{schema, namespace}, nil
	case []any:
		for i := 0; i < len(schema) && err == nil; i++ {
			schema[i], err = d.flatten(schema[i], namespace)
		}
		return schema, err
	case object:
		kind, _ := schema["type"].(string)
		switch key := elementKeys[kind]; {
		case schema["type"] == nil:
			return nil, errors.New(`an object has no "type", so it is no Avro schema`)
		case isNamedKind(kind):
			return d.define(schema, namespace)
		case key != "" && schema[key] != nil:
			schema[key], err = d.flatten(schema[key], namespace)
		case key == "" && !isPrimitive(kind):
			return d.flatten(schema["type"], namespace)
		}
		return schema, err
	}
	return nil, fmt.Errorf("%v is no type", schema)
}

func fieldsOf(definition object) (fields []object) {
	list, _ := definition["fields"].([]any)
	for _, item := range list {
		if f, ok := item.(object); ok {
			fields = append(fields, f)
		}
	}
	return fields
}

func (d *document) define(definition object, namespace string) (_ any, err error) {
	name, _ := definition["name"].(string)
	if own, ok := definition["namespace"].(string); ok {
		namespace = own
	}
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	}
	definition["name"], definition["namespace"] = name, namespace
	if definition["type"] == kindEnum || definition["type"] == kindFixed {
		delete(definition, "fields")
	}
	for _, f := range fieldsOf(definition) {
		if f["type"], err = d.flatten(f["type"], namespace); err != nil {
			return nil, fmt.Errorf("field %q: %w", f["name"], err)
		}
	}
	fullName := strings.TrimPrefix(namespace+"."+name, ".")
	switch earlier := d.definitions[fullName]; {
	case earlier == nil:
		d.definitions[fullName] = definition
	case !sameLayout(earlier, definition):
		return nil, errRedefined(fullName)
	}
	return reference{name: fullName}, nil
}

func errRedefined(name string) error {
	return fmt.Errorf("the type %q has two definitions that differ", name)
}

func sameLayout(a, b object) bool { return reflect.DeepEqual(layoutOf(a), layoutOf(b)) }

// layoutOf keeps what says how a value is encoded, and what it means.
func layoutOf(schema any) any {
	switch schema := schema.(type) {
	case reference:
		return schema.meanings()[0]
	case []any:
		layouts := make([]any, len(schema))
		for i, item := range schema {
			layouts[i] = layoutOf(item)
		}
		return layouts
	case object:
		layout := object{}
		for _, key := range []string{"type", "name", "fields", "symbols", "size", "items", "values", "logicalType", "scale"} {
			if schema[key] != nil {
				layout[key] = layoutOf(schema[key])
			}
		}
		if len(layout) == 1 {
			return layout["type"]
		}
		return layout
	}
	return schema
}

// A joiner writes a schema that stands alone: each named type is defined where it is first used.
type joiner struct {
	documents []*document
	// defined has the types so far, by full name.
	defined map[string]object
	// visit may be nil. It is given each type and field that is used, after those within it, and may change it.
	visit func(in *document, annotated object, path string, isField bool)
}

func (j *joiner) join(in *document, schema any, path string) (_ any, err error) {
	switch schema := schema.(type) {
	case reference:
		return j.named(in, schema)
	case []any:
		joined := make([]any, len(schema))
		for i := 0; i < len(schema) && err == nil; i++ {
			joined[i], err = j.join(in, schema[i], path)
		}
		return joined, err
	case object:
		joined := maps.Clone(schema)
		kind, _ := schema["type"].(string)
		if key := elementKeys[kind]; schema[key] != nil && key != "" {
			joined[key], err = j.join(in, schema[key], path)
		}
		if j.visit != nil {
			j.visit(in, schema, path, false)
		}
		return joined, err
	}
	return schema, nil
}

// find prefers a document's own definition. Those of the others must agree.
func (j *joiner) find(in *document, r reference) (home *document, fullName string, err error) {
	for _, name := range r.meanings() {
		if in.definitions[name] != nil {
			return in, name, nil
		}
		for _, other := range j.documents {
			switch definition := other.definitions[name]; {
			case definition == nil:
			case home == nil:
				home = other
			case !sameLayout(home.definitions[name], definition):
				return nil, "", errRedefined(name)
			}
		}
		if home != nil {
			return home, name, nil
		}
	}
	return nil, "", fmt.Errorf("unknown type %.100q; the schema that defines it must be given too (another --schema, or a reference)", r.name)
}

func (j *joiner) named(in *document, r reference) (any, error) {
	home, fullName, err := j.find(in, r)
	if err != nil {
		return nil, err
	}
	definition := home.definitions[fullName]
	if earlier := j.defined[fullName]; earlier != nil {
		isSame := reflect.ValueOf(earlier).Pointer() == reflect.ValueOf(definition).Pointer()
		if !isSame && !sameLayout(earlier, definition) {
			return nil, errRedefined(fullName)
		}
		return fullName, nil
	}
	j.defined[fullName] = definition
	joined, fields := maps.Clone(definition), fieldsOf(definition)
	if list, _ := definition["fields"].([]any); len(list) != len(fields) {
		return nil, fmt.Errorf("a field of %q is not an object", fullName)
	}
	for i, f := range fields {
		inner := fmt.Sprint(fullName, ".", f["name"])
		fields[i] = maps.Clone(f)
		if fields[i]["type"], err = j.join(home, f["type"], inner); err != nil {
			return nil, err
		}
		if j.visit != nil {
			j.visit(home, f, inner, true)
		}
	}
	if fields != nil {
		joined["fields"] = fields
	}
	if j.visit != nil {
		j.visit(home, definition, fullName, false)
	}
	return joined, nil
}

// Roots lists the texts that no other needs a type from, but for mere libraries of types.
// If that leaves none, it is the first.
func Roots(texts []string) (roots []int, _ error) {
	documents, err := readDocuments(texts)
	if err != nil {
		return nil, err
	}
	var libraries []int
	for i, d := range documents {
		needsIt := func(other *document) bool {
			return slices.ContainsFunc(other.uses, func(r reference) bool { return !other.defines(r) && d.defines(r) })
		}
		name, _ := d.root.(reference)
		switch {
		case slices.ContainsFunc(documents, needsIt):
		case fieldsOf(d.definitions[name.name]) != nil:
			roots = append(roots, i)
		default:
			libraries = append(libraries, i)
		}
	}
	if roots == nil {
		return append(libraries, 0)[:1], nil
	}
	return roots, nil
}

func readDocuments(texts []string) (documents []*document, _ error) {
	for i, text := range texts {
		d, err := readDocument(text)
		if err != nil && len(texts) > 1 {
			return nil, fmt.Errorf("text %d of %d: %w", i+1, len(texts), err)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}
