package clientconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	javaprops "github.com/magiconair/properties"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/textfile"
)

// maxBytes is the size of the largest file that is read.
const maxBytes = 1 << 20

// Load reads a properties file, as [Parse] does.
func Load(path string) (List, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	defer file.Close()
	list, err := Parse(file)
	if err != nil {
		return nil, invalid.Errorf("%s: %w", path, err)
	}
	return list, nil
}

var (
	lineEnd       = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)
	unescapedLine = regexp.MustCompile(`(?im)^[ \t]*(sasl\.(username|password)|(ssl|https)\.(ca|certificate|key)\.location)[ \t]*=.*`)
)

// Parse is properties.Parse.
func Parse(r io.Reader) (List, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxBytes+1))
	switch {
	case err != nil:
		return nil, invalid.Errorf("%w", err)
	case len(text) > maxBytes:
		return nil, invalid.Errorf("a properties file may have at most %d bytes", maxBytes)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, invalid.Errorf("this is not a properties file in UTF-8: it holds NUL bytes")
	}

	// The parser would end a continued line at the LF of a CRLF, or after a stray blank.
	text = lineEnd.ReplaceAll(text, []byte("\n"))
	text = unescapedLine.ReplaceAllFunc(text, func(line []byte) []byte { return bytes.ReplaceAll(line, []byte(`\`), []byte(`\\`)) })
	loader := javaprops.Loader{Encoding: javaprops.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(append(text, '\n'))
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	var list List
	for _, key := range parsed.Keys() {
		value, _ := parsed.Get(key)
		list = append(list, Property{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return list, nil
}

// ParsePair reads "key=value" as typed on a command line, without escapes.
func ParsePair(text string) (Property, error) {
	key, value, ok := strings.Cut(text, "=")
	key = strings.TrimSpace(key)
	if !ok || key == "" || firstWord(key) != key { // the = may be part of a secret
		return Property{}, invalid.Errorf("%q is not key=value", firstWord(key))
	}
	return Property{key, strings.TrimSpace(value)}, nil
}

const providersName = "config.providers"

// reference is Kafka's ${provider:[path:]key}.
var reference = regexp.MustCompile(`\$\{([\w.-]+):(?:([^}]*):)?([^}]*)\}`)

// usualProviders are the classes of the names that need not be declared.
var usualProviders = map[string]string{
	"env": "EnvVarConfigProvider", "file": "FileConfigProvider",
	"dir": "DirectoryConfigProvider", "directory": "DirectoryConfigProvider",
}

// resolve replaces the references in a value of the named setting.
func (s *settings) resolve(name, value string) string {
	return reference.ReplaceAllStringFunc(value, func(text string) string {
		match := reference.FindStringSubmatch(text)
		prefix := providersName + "." + strings.ToLower(match[1])
		class := cmp.Or(simpleName(s.raw(prefix+".class").Value), usualProviders[match[1]])
		if class == "" && !slices.Contains(splitList(s.raw(providersName).Value), match[1]) {
			return text // As in Java. It may be part of a password.
		}
		if !s.permits(prefix+".param.", class, match[2], match[3]) {
			return ""
		}
		resolved, err := provide(class, match[2], match[3])
		if err != nil {
			s.failf(name, "%s: %w", text, err)
		}
		return strings.TrimRight(resolved, "\r\n")
	})
}

// permits applies a provider's parameters, which restrict what it may read.
func (s *settings) permits(params, class, path, key string) bool {
	name, allows := params+"allowed.paths", func(limit string) bool { return within(splitList(limit), path) }
	switch class {
	case "EnvVarConfigProvider":
		name, allows = params+"allowlist.pattern", func(limit string) bool {
			matches, _ := regexp.MatchString(`^(?:`+limit+`)$`, key) // a pattern that is wrong allows nothing
			return matches
		}
	case "DirectoryConfigProvider":
		path = filepath.Join(path, key)
	}
	if limit := s.raw(name).Value; limit != "" && !allows(limit) {
		s.failf(name, "it does not allow a reference to %s", key)
	}
	s.refuseUnasked(func(name string) bool { return strings.HasPrefix(name, params) })
	return s.err == nil
}

func within(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		relative, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(relative)
	})
}

func provide(class, path, key string) (string, error) {
	switch class {
	case "EnvVarConfigProvider":
		if value, ok := os.LookupEnv(key); ok {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set", key)
	case "FileConfigProvider":
		list, err := Load(path)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(list, func(p Property) bool { return p.Key == key }); i >= 0 {
			return list[i].Value, nil
		}
		return "", fmt.Errorf("the file has no key %q", key)
	case "DirectoryConfigProvider":
		content, err := readFile(filepath.Join(path, key))
		return textfile.Decode(content), err
	}
	return "", fmt.Errorf("its provider %q is not supported; use ${env:NAME}, ${file:PATH:KEY} or ${dir:PATH:NAME}", class)
}

// simpleName drops a Java class's package, which shading changes.
func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func readFile(path string) ([]byte, error) {
	return textfile.ReadAtMost(path, maxBytes, invalid.Errorf("%s has more than %d bytes", path, maxBytes))
}
