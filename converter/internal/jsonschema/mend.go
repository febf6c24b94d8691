package jsonschema

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	compiler "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxAttempts bounds the compilations of one schema. Each mends one document.
const maxAttempts = 100

// compileMending takes out the keywords that the metaschema refuses. Records are not
// validated, so without one a column is at worst less exact in its type.
func (d *documents) compileMending(text string) (*compiler.Schema, error) {
	root, err := d.parse(rootURL, text)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		compiled, err := d.compile(root)
		before := len(d.ignored)
		if err != nil && attempt < maxAttempts {
			d.mend(err)
		}
		if len(d.ignored) == before {
			slices.Sort(d.ignored)
			d.ignored = slices.Compact(d.ignored)
			return compiled, err
		}
	}
}

func (d *documents) mend(err error) {
	invalid, isInvalid := errors.AsType[*compiler.SchemaValidationError](err)
	if !isInvalid {
		d.dropIdentifiers(err)
		return
	}
	causes, _ := errors.AsType[*compiler.ValidationError](invalid.Err)
	address, pointer, _ := strings.Cut(invalid.URL, "#")
	pointer, _ = url.PathUnescape(pointer)
	base := strings.Split(pointer, "/")[1:]
	for i, step := range base {
		base[i] = pointerUnescapes.Replace(step)
	}
	for _, place := range faultyPlaces(causes) {
		d.drop(d.parsed[address], slices.Concat(base, place))
	}
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// faultyPlaces gives the innermost places. Those around them are faulty only through them.
func faultyPlaces(fault *compiler.ValidationError) (places [][]string) {
	if fault == nil {
		return nil
	}
	for _, cause := range fault.Causes {
		places = append(places, faultyPlaces(cause)...)
	}
	isDeeper := func(place []string) bool { return len(place) > len(fault.InstanceLocation) }
	if slices.ContainsFunc(places, isDeeper) {
		return slices.DeleteFunc(places, func(place []string) bool { return !isDeeper(place) })
	}
	if lacking, isLacking := fault.ErrorKind.(*kind.Dependency); isLacking {
		return [][]string{append(slices.Clip(fault.InstanceLocation), lacking.Prop)}
	}
	return [][]string{fault.InstanceLocation}
}

// drop deletes the member at a place, or the one whose list has that place.
func (d *documents) drop(value any, place []string) {
	var owner map[string]any
	depth := 0
	for i, step := range place {
		switch container := value.(type) {
		case map[string]any:
			owner, depth, value = container, i, container[step]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index >= len(container) {
				return
			}
			value = container[index]
		default:
			return
		}
	}
	if owner == nil {
		return
	}
	member, isThere := owner[place[depth]]
	name, isText := member.(string)
	isUnknownType := place[depth] == "type" && isText && kindsByName[name] == 0 && name != "any"
	if isThere && !isUnknownType { // which may be another language's schema
		delete(owner, place[depth])
		d.ignored = append(d.ignored, "/"+strings.Join(place[:depth+1], "/"))
	}
}

// dropIdentifiers is for a fault that has no place: a draft that is unknown, or an identifier that is repeated or malformed.
func (d *documents) dropIdentifiers(err error) {
	keywords := []string{"$schema"}
	_, repeatsID := errors.AsType[*compiler.DuplicateIDError](err)
	_, repeatsAnchor := errors.AsType[*compiler.DuplicateAnchorError](err)
	_, hasBadID := errors.AsType[*compiler.ParseIDError](err)
	_, hasBadAnchor := errors.AsType[*compiler.ParseAnchorError](err)
	if repeatsID || repeatsAnchor || hasBadID || hasBadAnchor {
		keywords = []string{"$id", "id", "$anchor"}
	}
	for _, document := range d.parsed {
		d.dropEverywhere(document, keywords)
	}
}

func (d *documents) dropEverywhere(value any, keywords []string) {
	switch container := value.(type) {
	case []any:
		for _, item := range container {
			d.dropEverywhere(item, keywords)
		}
	case map[string]any:
		for key, member := range container {
			if _, isText := member.(string); isText && slices.Contains(keywords, key) { // A property of that name is an object.
				delete(container, key)
				d.ignored = append(d.ignored, key)
			}
			d.dropEverywhere(member, keywords)
		}
	}
}
