package avro

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	twmb "github.com/twmb/avro"
)

// maxTrialBytes bounds the schemas that are parsed to try annotations out. Beyond it the rest are ignored.
const maxTrialBytes = 64 << 20

// An annotation is some attributes of a type or a field which the encoding does not depend on.
type annotation struct {
	in      *document
	of      object
	isField bool
	path    string
	name    string
	values  object
}

// annotationKeys are in groups that stand or fall together. The first of each names it.
var annotationKeys = [][]string{{"logicalType", "precision", "scale"}, {"default"}, {"aliases"}, {"order"}, {"doc"}}

// structuralKeys mean nothing outside the kinds of type that they are for.
var structuralKeys = map[string][]string{
	"name": {kindRecord, "error", kindEnum, kindFixed}, "namespace": {kindRecord, "error", kindEnum, kindFixed},
	"fields": {kindRecord, "error"}, "symbols": {kindEnum}, "size": {kindFixed}, "items": {kindArray}, "values": {kindMap},
}

// A mender reads what the parser refuses and Java does not. It joins the texts, takes
// all annotations off, and puts back those that the parser accepts.
type mender struct {
	documents   []*document
	annotations []annotation
	trialBytes  int
}

// mend also lists what it has ignored.
func mend(texts []string) (_ *twmb.Schema, ignored []string, err error) {
	m := new(mender)
	if m.documents, err = readDocuments(texts); err != nil {
		return nil, nil, err
	}
	root := m.documents[0]
	stripping := joiner{documents: m.documents, defined: map[string]object{}, visit: m.strip}
	if _, err := stripping.join(root, root.root, "the schema"); err != nil {
		return nil, nil, err
	}
	if _, err := m.parse(root, root.root); err != nil {
		return nil, nil, err
	}
	for _, a := range m.annotations {
		maps.Copy(a.of, a.values)
		if !m.accepts(a) {
			maps.DeleteFunc(a.of, func(key string, _ any) bool { return hasKey(a.values, key) })
			ignored = append(ignored, fmt.Sprintf("the %s of %s", a.name, a.path))
		}
	}
	for _, definition := range stripping.defined {
		ignored = append(ignored, dropClashingAliases(definition)...)
	}
	slices.Sort(ignored)
	parsed, err := m.parse(root, root.root)
	return parsed, ignored, err
}

func hasKey(o object, key string) bool {
	_, has := o[key]
	return has
}

func (m *mender) strip(in *document, annotated object, path string, isField bool) {
	kind, _ := annotated["type"].(string)
	for key, kinds := range structuralKeys {
		belongs := isField && key == "name" || !isField && slices.Contains(kinds, kind)
		if !belongs {
			delete(annotated, key)
		}
	}
	for _, keys := range annotationKeys {
		values := object{}
		for _, key := range keys {
			if hasKey(annotated, key) {
				values[key] = annotated[key]
				delete(annotated, key)
			}
		}
		_, isText := values["doc"].(string) // which is sound, and of no use
		if len(values) > 0 && !isText {
			m.annotations = append(m.annotations, annotation{in, annotated, isField, path, keys[0], values})
		}
	}
}

// accepts tries an annotation out on as small a schema as will do.
func (m *mender) accepts(a annotation) bool {
	if m.trialBytes > maxTrialBytes {
		return false
	}
	trial := maps.Clone(a.of)
	branches, _ := trial["type"].([]any)
	switch {
	case a.name == "default" && a.isField && a.values["default"] == nil && slices.Contains(branches, any(kindNull)):
		return true
	case !a.isField:
		if hasKey(trial, "fields") {
			trial["fields"] = []any{}
		}
		_, err := m.parse(a.in, trial)
		return err == nil
	}
	fieldType, err := m.joiner().join(a.in, trial["type"], "")
	if err == nil {
		trial["type"] = fieldType
		_, err = m.parseJoined(object{"type": kindRecord, "name": "KarrowTrial", "fields": []any{trial}})
	}
	return err == nil
}

// dropClashingAliases leaves each name to one field: that which has it, or else the first.
func dropClashingAliases(definition object) (ignored []string) {
	taken := map[string]bool{}
	for _, f := range fieldsOf(definition) {
		taken[fmt.Sprint(f["name"])] = true
	}
	for _, f := range fieldsOf(definition) {
		aliases, hasAliases := f["aliases"].([]any)
		if !hasAliases {
			continue
		}
		f["aliases"] = slices.DeleteFunc(aliases, func(alias any) bool {
			clashes := taken[fmt.Sprint(alias)]
			taken[fmt.Sprint(alias)] = true
			if clashes {
				ignored = append(ignored, fmt.Sprintf("the alias %v of %v.%v", alias, definition["name"], f["name"]))
			}
			return clashes
		})
	}
	return ignored
}

func (m *mender) joiner() *joiner {
	return &joiner{documents: m.documents, defined: map[string]object{}}
}

func (m *mender) parse(in *document, schema any) (*twmb.Schema, error) {
	joined, err := m.joiner().join(in, schema, "")
	if err != nil {
		return nil, err
	}
	return m.parseJoined(joined)
}

func (m *mender) parseJoined(schema any) (*twmb.Schema, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	m.trialBytes += len(text)
	return twmb.Parse(string(text), laxNames)
}
