package karrowio

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
)

// A parcel is a [Cluster], a [Query] or a [Destination] on its way to a worker.
type parcel struct {
	Type string // its key among Beam's registered types
	JSON string
}

func mustPack(transform string, value any) parcel {
	p, err := pack(value)
	if err != nil {
		panic(fmt.Errorf("karrowio.%s: %w", transform, err))
	}
	return p
}

func pack(value any) (parcel, error) {
	direct := reflect.Indirect(reflect.ValueOf(value))
	if !direct.IsValid() {
		return parcel{}, errors.New("a cluster, a query or a destination must not be nil")
	}
	t := direct.Type()
	key, _ := runtime.TypeKey(t)
	if _, ok := runtime.LookupType(key); !ok {
		return parcel{}, fmt.Errorf("the type %v is unknown to workers: call beam.RegisterType for it in an init function", t)
	}
	if lost := lostField(t, t.Name(), map[reflect.Type]bool{}); lost != "" {
		return parcel{}, fmt.Errorf("the field %s would not reach the workers, as it does not survive JSON: export it, or make it in the method", lost)
	}
	text, err := json.Marshal(value)
	return parcel{Type: key, JSON: string(text)}, err
}

// lostField names a field that JSON would drop or change in silence, if there is
// one. An offsetrange.Bound, for example, would arrive as "everything".
func lostField(t reflect.Type, path string, seen map[reflect.Type]bool) string {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan:
		return path
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostField(t.Elem(), path, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") == "-" {
				continue
			}
			if promotes := field.Anonymous && field.Type.Kind() == reflect.Struct; !field.IsExported() && !promotes {
				return path + "." + field.Name
			}
			if lost := lostField(field.Type, path+"."+field.Name, seen); lost != "" {
				return lost
			}
		}
	}
	return ""
}

func unpack[T any](p parcel) (value T, err error) {
	t, ok := runtime.LookupType(p.Type)
	if !ok {
		return value, fmt.Errorf("the type %s is not registered on this worker", p.Type)
	}
	value = reflect.New(t).Interface().(T)
	return value, json.Unmarshal([]byte(p.JSON), value)
}
