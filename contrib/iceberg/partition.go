package iceberg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
)

var transforms = map[lake.Unit]ice.Transform{lake.Whole: ice.IdentityTransform{}, lake.Date: ice.DayTransform{}, lake.Hour: ice.HourTransform{}}

// notInAvroNames is what a partition's name must not have: the library gives it to a manifest's schema as it is.
var notInAvroNames = regexp.MustCompile(`^(\d)|\W`)

// partitionFields turns the job's keys into hidden partitions. There are none until records have shown all their fields.
func (d *destination) partitionFields(f *form) (fields []ice.PartitionField, _ error) {
	for _, key := range d.layout.Keys {
		route, err := d.layout.Route(key, f.batches)
		if route == nil || err != nil {
			return nil, err
		}
		source := f.root.find(key.Path)
		t, _ := f.schema.FindTypeByID(source.id)
		if !transforms[key.Unit].CanTransform(t) {
			return nil, invalid.Errorf("%w: Iceberg cannot take %s of the type %v; --hint can make the field a TIMESTAMP", lake.ErrFolderKey, key.Text, t)
		}
		if decimal, ok := t.(ice.DecimalType); ok && decimal.Scale() == 0 { // The library leaves the scale out of manifests.
			return nil, invalid.Errorf("%w: pyiceberg cannot read a table with partitions of the type %v; --hint can make %s a STRING", lake.ErrFolderKey, t, key.Text)
		}
		name, _ := f.schema.FindColumnName(source.id)
		if key.Unit != lake.Whole {
			name += "_" + transforms[key.Unit].String()
		}
		name = partitionName(name, f.schema, fields)
		// An hour tells its day, and Iceberg refuses both.
		fields = slices.DeleteFunc(fields, func(day ice.PartitionField) bool { return key.Unit == lake.Hour && day.SourceID() == source.id })
		fields = append(fields, ice.PartitionField{SourceIDs: []int{source.id}, Name: name, Transform: transforms[key.Unit]})
	}
	return fields, nil
}

// partitionName spells a name for Avro, and keeps it apart from those of columns and other partitions.
func partitionName(wanted string, schema *ice.Schema, others []ice.PartitionField) string {
	name := notInAvroNames.ReplaceAllString(wanted, "_$1")
	isTaken := func() bool {
		_, isColumn := schema.FindFieldByName(name)
		return isColumn && name != wanted || slices.ContainsFunc(others, func(other ice.PartitionField) bool { return other.Name == name })
	}
	for isTaken() {
		name += "_"
	}
	return name
}

// checkPartitionNames is for the partitions that a table's owner has named.
func checkPartitionNames(spec ice.PartitionSpec) error {
	for _, field := range spec.Fields() {
		if notInAvroNames.MatchString(field.Name) {
			return invalid.Errorf("the table's partition field %q cannot be written; rename it with only letters, digits and underscores", field.Name)
		}
	}
	return nil
}

// partition gives a table that has no partitions those of the job.
func (d *destination) partition(meta table.Metadata, f *form) error {
	fields, err := d.partitionFields(f)
	if len(fields) == 0 {
		return err
	}
	for i := range fields {
		fields[i].FieldID = max(*cmp.Or(meta.LastPartitionSpecID(), new(0)), ice.PartitionDataIDStart-1) + 1 + i
	}
	spec := ice.NewPartitionSpecID(len(meta.PartitionSpecs()), fields...)
	f.updates = append(f.updates, table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(-1))
	after, err := table.UpdateTableMetadata(meta, f.updates, "")
	if err != nil {
		return invalid.Errorf("%w: %w", lake.ErrFolderKey, err)
	}
	f.spec = after.PartitionSpec()
	return nil
}

// partitioner is a field of the spec, over one batch.
type partitioner struct {
	ice.PartitionField
	source ice.Type
	cells  cells
	// Neighbours often have one value, and a transform is slow.
	last, identity []byte
}

const microsPerHour = int64(time.Hour / time.Microsecond)

// hours is the length of the partitions, if they go by a timestamp, and otherwise 0.
func (p *partitioner) hours() int64 {
	if p.source != ice.PrimitiveTypes.Timestamp && p.source != ice.PrimitiveTypes.TimestampTz {
		return 0
	}
	switch p.Transform.(type) {
	case ice.HourTransform:
		return 1
	case ice.DayTransform, ice.MonthTransform, ice.YearTransform:
		return 24
	}
	return 0
}

func (p *partitioner) period(value []byte) int64 {
	micros, length := int64(binary.LittleEndian.Uint64(value)), p.hours()*microsPerHour
	if micros%length < 0 {
		return micros/length - 1
	}
	return micros / length
}

func (p *partitioner) appendIdentity(identity []byte, row int) []byte {
	value, isSet := p.cells.at(row)
	if !isSet {
		return append(identity, 0)
	}
	if _, isWhole := p.Transform.(ice.IdentityTransform); isWhole {
		return append(binary.AppendUvarint(identity, uint64(len(value))+1), value...)
	}
	var period [8]byte
	if p.hours() > 0 {
		value = binary.LittleEndian.AppendUint64(period[:0], uint64(p.period(value)))
	}
	if p.identity == nil || !bytes.Equal(value, p.last) {
		text := fmt.Sprint(p.valueAt(row))
		p.last, p.identity = append(p.last[:0], value...), append(binary.AppendUvarint(p.identity[:0], uint64(len(text))+1), text...)
	}
	return append(identity, p.identity...)
}

// valueAt is as a manifest takes it.
func (p *partitioner) valueAt(row int) any {
	value, isSet := p.cells.at(row)
	if !isSet {
		return nil
	}
	value = slices.Clone(value)
	if _, isDecimal := p.source.(ice.DecimalType); isDecimal {
		slices.Reverse(value)
	}
	literal, err := ice.LiteralFromBytes(p.source, append([]byte{}, value...))
	if result := p.Transform.Apply(ice.Optional[ice.Literal]{Val: literal, Valid: err == nil}); result.Valid {
		return result.Val.Any()
	}
	return nil
}
