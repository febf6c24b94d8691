// Package drift compares the type that a run has with the one that is stored.
package drift

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// Drift is how our types differ from the stored ones.
type Drift struct {
	// Merged has the fields of both, and the wider of each pair of numbers. Where there
	// is a conflict it has ours.
	Merged converter.Types
	// Added and Dropped are the paths that only we have, and that only the store has.
	Added, Dropped []string
	// Widened has the numbers that are wider in ours, and Narrowed those that are in the store.
	Widened, Narrowed []*converter.TypeChangeError
	// Conflict is the first field of which neither type holds the other.
	Conflict *converter.TypeChangeError

	onlyPromotes bool
}

// Of takes a nil type for one of which nothing is known yet.
func Of(ours, stored converter.Types) Drift { return Drift{}.of(ours, stored) }

// Promoted is the merger in which a number keeps its stored type, unless [widening.Promotes] it.
func Promoted(ours, stored converter.Types) converter.Types {
	return Drift{onlyPromotes: true}.of(ours, stored).Merged
}

func (d Drift) of(ours, stored converter.Types) Drift {
	d.Merged.Key = d.field("key", arrow.Field{Type: ours.Key}, arrow.Field{Type: stored.Key}).Type
	d.Merged.Value = d.field("value", arrow.Field{Type: ours.Value}, arrow.Field{Type: stored.Value}).Type
	return d
}

// Refusal is the first change of type that a new schema may not make, or nil.
func (d Drift) Refusal(widens bool) *converter.TypeChangeError {
	refused := slices.Concat([]*converter.TypeChangeError{d.Conflict}, d.Narrowed)
	if !widens {
		refused = append(refused, d.Widened...)
	}
	return cmp.Or(refused...)
}

func (d *Drift) field(path string, ours, stored arrow.Field) arrow.Field {
	switch {
	case stored.Type == nil && ours.Type == nil:
		return ours
	case stored.Type == nil:
		d.Added = append(d.Added, path)
		return ours
	case ours.Type == nil:
		d.Dropped = append(d.Dropped, path)
		return stored
	}
	merged := ours
	merged.Metadata = united(ours.Metadata, stored.Metadata)
	_, isNested := ours.Type.(arrow.NestedType)
	isReadAlike := readAlike(ours, stored)
	switch {
	case isReadAlike && isNested && ours.Type.ID() == stored.Type.ID():
		merged.Type = d.nested(path, ours.Type, stored.Type)
	case isReadAlike && arrow.TypeEqual(ours.Type, stored.Type):
	case isReadAlike && widening.Holds(ours.Type, stored):
		d.Widened = append(d.Widened, change(path, ours, stored, true))
		if d.onlyPromotes && !widening.Promotes(stored.Type, ours.Type) {
			merged.Type = stored.Type
		}
	case isReadAlike && widening.Holds(stored.Type, ours):
		d.Narrowed = append(d.Narrowed, change(path, ours, stored, false))
		merged.Type = stored.Type
	default:
		d.Conflict = cmp.Or(d.Conflict, change(path, ours, stored, false))
	}
	return merged
}

func (d *Drift) nested(path string, ours, stored arrow.DataType) arrow.DataType {
	switch t := ours.(type) {
	case *arrow.StructType:
		return d.fields(path, t, stored.(*arrow.StructType))
	case *arrow.MapType:
		key := d.field(path, t.KeyField(), stored.(*arrow.MapType).KeyField())
		item := d.field(path, t.ItemField(), stored.(*arrow.MapType).ItemField())
		return arrow.MapOfWithMetadata(key.Type, key.Metadata, item.Type, item.Metadata)
	case *arrow.ListType:
		return arrow.ListOfField(d.field(path, t.ElemField(), stored.(*arrow.ListType).ElemField()))
	}
	if !arrow.TypeEqual(ours, stored) { // as only a decoder of the user's gives
		d.Conflict = cmp.Or(d.Conflict, change(path, arrow.Field{Type: ours}, arrow.Field{Type: stored}, false))
	}
	return ours
}

// fields keeps the stored order.
func (d *Drift) fields(path string, ours, stored *arrow.StructType) arrow.DataType {
	merged := stored.Fields()
	for i, field := range merged {
		own, _ := ours.FieldByName(field.Name)
		merged[i] = d.field(path+"."+field.Name, own, field)
	}
	for _, own := range ours.Fields() {
		if _, isStored := stored.FieldIdx(own.Name); !isStored {
			merged = append(merged, d.field(path+"."+own.Name, own, arrow.Field{}))
		}
	}
	return arrow.StructOf(merged...)
}

// readAlike looks only at the metadata that DDL can say, so a printed schema may replace a learnt one.
func readAlike(a, b arrow.Field) bool {
	return !slices.ContainsFunc([]string{ddl.FormatKey, ddl.ZoneKey, ddl.SourceKey}, func(key string) bool {
		first, _ := a.Metadata.GetValue(key)
		second, _ := b.Metadata.GetValue(key)
		return first != second
	})
}

func united(ours, stored arrow.Metadata) arrow.Metadata {
	if stored.Len() == 0 || ours.Equal(stored) {
		return ours
	}
	items := stored.ToMap()
	maps.Copy(items, ours.ToMap())
	return arrow.MetadataFrom(items)
}

func change(path string, ours, stored arrow.Field, widens bool) *converter.TypeChangeError {
	e := &converter.TypeChangeError{Path: path, Stored: ddl.FormatField(stored), Wanted: ddl.FormatField(ours), Widens: widens}
	if widening.IsLarge(stored) && arrow.IsFloating(ours.Type.ID()) {
		e.Stored += ", which has held integers that a DOUBLE would round"
	}
	if common := widening.Common(ours, stored); common != nil {
		e.Common = ddl.Format(common)
	}
	return e
}
