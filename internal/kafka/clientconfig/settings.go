// Package clientconfig applies the settings of Java and librdkafka clients, for
// packages properties, registry and group.
package clientconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Property is a properties.Property.
type Property struct{ Key, Value string }

// String hides the value, unless it is known to be no secret.
func (p Property) String() string {
	name := p.name()
	isPublic := setters[name] != nil || name == protocolName || name == mechanismName
	if isPublic && !strings.ContainsAny(p.Value, "=@") {
		return p.Key + "=" + p.Value
	}
	return p.Key + "=[hidden]"
}

// List is a properties.List.
type List []Property

// Of converts a properties.List.
func Of[P pair](properties []P) List { return Convert[Property](properties) }

type pair interface{ ~struct{ Key, Value string } }

// Convert goes between this package's lists and those of package properties.
func Convert[To, From pair](list []From) (converted []To) {
	for _, p := range list {
		converted = append(converted, To(p))
	}
	return converted
}

// settings is the last value of each name in a list. It notes which were asked
// for, so that the rest can be refused, and keeps the first error.
type settings struct {
	list  List
	last  map[string]int // an index into list
	asked map[string]bool
	// final says that the values have no quotes or references left to deal with.
	final bool
	err   error
}

func (l List) settings() *settings {
	s := &settings{list: l, last: map[string]int{}, asked: map[string]bool{}}
	for i, p := range l {
		s.last[p.name()] = i
	}
	return s
}

func (s *settings) has(name string) bool {
	_, ok := s.last[name]
	return ok
}

// raw is the setting as it was written.
func (s *settings) raw(name string) Property {
	s.asked[name] = true
	if i, ok := s.last[name]; ok {
		return s.list[i]
	}
	return Property{Key: name}
}

var quoted = regexp.MustCompile(`(?s)^["'“‘].*["'”’]$`)

// get gives a value with its references resolved, or "".
func (s *settings) get(name string) string {
	if s.final {
		return s.raw(name).Value
	}
	return s.resolve(name, s.checked(name))
}

var (
	// freeTextNames may have an = of their own, as in "team=data,env=prod".
	freeTextNames = []string{"client.id", "client.rack"}
	otherSetting  = regexp.MustCompile(`(?i)(\b(sasl|ssl|security|bootstrap|schema|basic|bearer)\.[\w.]+|password|secret)\s*=`)
)

// quotable is get for a value that errors may quote. One with an = has run into
// the next setting, which may be a secret.
func (s *settings) quotable(name string) string {
	value := s.get(name)
	isFreeText := slices.Contains(freeTextNames, name) && !otherSetting.MatchString(value)
	if strings.Contains(value, "=") && !isFreeText {
		s.failf(name, `the value runs into another setting; give each a line of its own, which does not end in \`)
	}
	return value
}

func (s *settings) checked(name string) string {
	value := s.raw(name).Value
	if quoted.MatchString(value) {
		s.failf(name, "remove the quotes, which would be part of the value")
	}
	if strings.ContainsRune(value, utf8.RuneError) {
		s.failf(name, "the value is not UTF-8; save the file as UTF-8")
	}
	return value
}

// latest picks, among ways to say one thing, that which has a value and came last. It may be "".
func (s *settings) latest(names ...string) (picked string) {
	for _, name := range names {
		if s.raw(name).Value != "" && (picked == "" || s.last[name] > s.last[picked]) {
			picked = name
		}
	}
	return picked
}

// choice gives the allowed value that the setting has in any letter case, or ""
// if it has no value. The setting must not be a secret.
func (s *settings) choice(name string, allowed ...string) string {
	value := s.get(name)
	i := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, value) })
	if i >= 0 {
		return allowed[i]
	}
	if value != "" {
		s.failf(name, "%q is not supported; use %s", firstWord(value), strings.Join(allowed, " or "))
	}
	return ""
}

// firstWord cuts off what may be other settings, and so secrets, on the same line.
func firstWord(text string) string {
	if end := strings.IndexAny(text, " \t\r\n=:;"); end >= 0 {
		return text[:end] + "..."
	}
	return text
}

func (s *settings) failf(name, format string, args ...any) {
	s.err = cmp.Or(s.err, invalid.Errorf("%s: %w", s.raw(name).Key, fmt.Errorf(format, args...)))
}

// check fails the named setting unless err is nil.
func (s *settings) check(name string, err error) {
	if err != nil {
		s.failf(name, "%w", err)
	}
}

// unasked lists the matching names that have a value which nobody asked for.
func (s *settings) unasked(matches func(name string) bool) (names []string) {
	for i, p := range s.list {
		name := p.name()
		isInForce := s.last[name] == i && p.Value != ""
		if isInForce && !s.asked[name] && matches(name) {
			names = append(names, name)
		}
	}
	return names
}

// ignore accepts settings that have no bearing on what is done.
func (s *settings) ignore(pattern *regexp.Regexp) {
	for _, name := range s.unasked(pattern.MatchString) {
		s.asked[name] = true
	}
}

func (s *settings) refuseUnasked(matches func(name string) bool) {
	var keys []string
	for _, name := range s.unasked(matches) {
		keys = append(keys, s.raw(name).Key)
	}
	if len(keys) > 0 {
		s.err = cmp.Or(s.err, invalid.Errorf("unsupported security settings: %s", strings.Join(keys, ", ")))
	}
}
