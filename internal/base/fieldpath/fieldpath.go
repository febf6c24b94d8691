// Package fieldpath reads and writes the names of columns and nested fields, as users type them.
package fieldpath

import (
	"strings"
	"unicode"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Path names a column, and then the fields that lead into it.
type Path []string

// Parse reads names with dots between them. Double quotes or backticks go around
// an odd name, and are doubled inside it. Blanks around a name are ignored.
func Parse(text string) (Path, error) {
	paths, err := ParseList(text)
	if err != nil {
		return nil, err
	}
	if len(paths) > 1 {
		return nil, invalid.Errorf("path %q: expected one path; a name with a comma needs double quotes", text)
	}
	return paths[0], nil
}

// ParseList reads one or more paths with commas between them.
func ParseList(text string) ([]Path, error) {
	var paths []Path
	var path Path
	for rest := text; ; rest = rest[1:] {
		name, after, problem := cutName(rest)
		if problem != "" {
			return nil, invalid.Errorf("path %q: %s", text, problem)
		}
		path, rest = append(path, name), after
		if rest == "" {
			return append(paths, path), nil
		}
		if rest[0] == ',' {
			paths, path = append(paths, path), nil
		}
	}
}

// cutName leaves a rest that is empty, or starts with a dot or a comma.
func cutName(text string) (name, rest, problem string) {
	text = strings.TrimSpace(text)
	if text != "" && (text[0] == '"' || text[0] == '`') {
		return cutQuoted(text)
	}
	end := strings.IndexAny(text, ".,")
	if end < 0 {
		end = len(text)
	}
	name = strings.TrimSpace(text[:end])
	switch {
	case name == "":
		problem = "a name is missing"
	case strings.ContainsAny(name, "\"`"):
		problem = "quotes must go around a whole name"
	}
	return name, text[end:], problem
}

func cutQuoted(text string) (name, rest, problem string) {
	quote, rest := text[:1], text[1:]
	var built strings.Builder
	for {
		piece, after, closed := strings.Cut(rest, quote)
		if !closed {
			return "", "", "the quote " + quote + " is not closed"
		}
		built.WriteString(piece)
		var doubled bool
		rest, doubled = strings.CutPrefix(after, quote)
		if !doubled {
			break
		}
		built.WriteString(quote)
	}
	rest = strings.TrimSpace(rest)
	if rest != "" && rest[0] != '.' && rest[0] != ',' {
		problem = "expected a dot or a comma after a quoted name"
	}
	return built.String(), rest, problem
}

// String returns a text from which [Parse] gives p again.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = name
		if isOdd(name) {
			names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return strings.Join(names, ".")
}

func isOdd(name string) bool {
	for i, r := range name {
		plain := r == '_' || unicode.IsLetter(r) || i > 0 && unicode.IsDigit(r)
		if !plain {
			return true
		}
	}
	return name == ""
}
