package lake

import (
	"regexp"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// Unit is what a key takes of its field.
type Unit string

// The units.
const (
	Whole Unit = ""
	Date  Unit = "date"
	Hour  Unit = "hour"
)

// Key is one level of folders.
type Key struct {
	Path fieldpath.Path
	Unit Unit
	// Name comes before the equals sign.
	Name string
	// Text is how a job stores it.
	Text string
	// IsKafkas marks the bare words topic, date and hour.
	IsKafkas bool
}

var (
	kafkasKeys = []string{columns.Topic, string(Date), string(Hour)}
	call       = regexp.MustCompile(`^(\w+)\s*\((.*)\)$`)
)

// ParseKeys reads topic, date, hour, PATH, date(PATH) and hour(PATH). An hour brings its
// date along. Kafka's keys alone are always in that order.
func ParseKeys(texts []string, isFlat bool) (keys []Key, _ error) {
	prefix := ""
	if isFlat {
		prefix = columns.FlatPrefix
	}
	for _, text := range texts {
		key, err := parseKey(strings.TrimSpace(text), prefix)
		if err != nil {
			return nil, err
		}
		if key.Unit == Hour {
			date, _ := parseKey(strings.Replace(key.Text, string(Hour), string(Date), 1), prefix)
			keys = withKey(keys, date)
		}
		keys = withKey(keys, key)
	}
	if !slices.ContainsFunc(keys, func(key Key) bool { return !key.IsKafkas }) {
		slices.SortFunc(keys, func(a, b Key) int { return slices.Index(kafkasKeys, a.Text) - slices.Index(kafkasKeys, b.Text) })
	}
	for i, key := range keys {
		if at := slices.IndexFunc(keys[:i], func(other Key) bool { return strings.EqualFold(other.Name, key.Name) }); at >= 0 {
			return nil, keyErrorf("the folders of %s and of %s would both be named %s", keys[at].Text, key.Text, key.Name)
		}
	}
	return keys, nil
}

func withKey(keys []Key, key Key) []Key {
	if slices.ContainsFunc(keys, func(other Key) bool { return other.Text == key.Text }) {
		return keys
	}
	return append(keys, key)
}

func parseKey(text, prefix string) (key Key, err error) {
	switch text {
	case columns.Topic:
		return Key{Path: fieldpath.Path{prefix + text}, Name: prefix + text, Text: text, IsKafkas: true}, nil
	case string(Date), string(Hour):
		return Key{Path: fieldpath.Path{prefix + columns.Timestamp}, Unit: Unit(text), Name: prefix + text, Text: text, IsKafkas: true}, nil
	}
	if parts := call.FindStringSubmatch(text); parts != nil {
		key.Unit, text = Unit(strings.ToLower(parts[1])), strings.TrimSpace(parts[2])
		if key.Unit != Date && key.Unit != Hour {
			return key, keyErrorf("folders go by PATH, date(PATH) or hour(PATH), and not by %s()", parts[1])
		}
	}
	key.Path, err = fieldpath.Parse(text)
	if err != nil {
		return key, keyErrorf("the folders' key: %w", err)
	}
	key.Name, key.Text = key.Path[len(key.Path)-1], key.Path.String()
	switch {
	case key.Unit != Whole:
		key.Name, key.Text = key.Name+"_"+string(key.Unit), string(key.Unit)+"("+key.Text+")"
	case slices.Contains(kafkasKeys, key.Text):
		key.Text = `"` + key.Text + `"`
	}
	return key, nil
}

type keyError struct{ error }

func (e keyError) Unwrap() []error { return []error{e.error, ErrFolderKey} }

func keyErrorf(format string, args ...any) error { return keyError{invalid.Errorf(format, args...)} }
