// Package clientconfig applies the settings of Java and librdkafka clients, for
// packages properties, registry and group.
package clientconfig

import "strings"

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
func Of[P ~struct{ Key, Value string }](properties []P) List {
	list := make(List, len(properties))
	for i, p := range properties {
		list[i] = Property(p)
	}
	return list
}
