package evolve

import (
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// unitFormats are DDL's words for what a number counts.
var unitFormats = map[arrow.TimeUnit]string{
	arrow.Second: "epoch_seconds", arrow.Millisecond: "epoch_millis", arrow.Microsecond: "epoch_micros", arrow.Nanosecond: "epoch_nanos",
}

// PlainUnit returns the unit that a column declares for numbers without a logical type.
func PlainUnit(column arrow.Field) (unit arrow.TimeUnit, declared bool) {
	for unit, format := range unitFormats {
		if strings.EqualFold(typed.Format(column), format) {
			return unit, true
		}
	}
	return 0, false
}

// keepUnit makes a column remember its first unit once it meets another, since
// that is the one in which older, plain numbers count.
func keepUnit(column, from arrow.Field) arrow.Field {
	older, olderHasUnit := column.Type.(arrow.TemporalWithUnit)
	newer, newerHasUnit := from.Type.(arrow.TemporalWithUnit)
	unitChanges := olderHasUnit && newerHasUnit && older.TimeUnit() != newer.TimeUnit()
	if !unitChanges || typed.Format(column) != "" {
		return column
	}
	return typed.With(column, typed.FormatKey, unitFormats[older.TimeUnit()])
}
