package lake

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

const (
	// unstamped is the period of records without a timestamp. Readers take Hive's name for it as null.
	unstamped  = math.MinInt64
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
)

// folder tells the folders of one layout apart.
type folder struct {
	topic string
	// period counts days or hours of the zone's clock since 1970.
	period int64
}

// Layout decides which folder a row goes to, and which columns its file has.
type Layout struct {
	Clock           Clock
	keys            []string
	byTopic, byTime bool
	prefix          string
	compression     parquetfile.Compression
	// hidden is the columns that are read only to choose the folder.
	hidden   []string
	masksKey bool
}

// NewLayout takes some of the keys topic, date and hour. It adds the columns that it
// needs to those that convert selects.
func NewLayout(keys []string, zone *time.Location, compression parquetfile.Compression, convert *converter.Options) *Layout {
	l := &Layout{
		Clock: Clock{zone: zone, period: 24 * 60 * 60}, compression: compression,
		keys: keys, byTopic: slices.Contains(keys, "topic"), byTime: slices.Contains(keys, "date"),
	}
	if convert.Flatten {
		l.prefix = columns.FlatPrefix
	}
	if slices.Contains(keys, "hour") {
		l.Clock.period = 60 * 60
	}
	need := func(name string) {
		isIt := func(text string) bool {
			path, _ := fieldpath.Parse(text)
			return slices.Equal(path, fieldpath.Path{name})
		}
		l.masksKey = l.masksKey || slices.ContainsFunc(convert.Mask, isIt)
		if slices.ContainsFunc(convert.Drop, isIt) {
			convert.Drop, convert.Confidential = slices.DeleteFunc(slices.Clone(convert.Drop), isIt), true
			l.hidden = append(l.hidden, name)
		}
		if len(convert.Columns) > 0 && !slices.ContainsFunc(convert.Columns, isIt) {
			convert.Columns, l.hidden = append(slices.Clip(convert.Columns), name), append(l.hidden, name)
		}
	}
	if l.byTopic {
		need(l.prefix + columns.Topic)
		l.hidden = append(l.hidden, l.prefix+columns.Topic)
	}
	if l.byTime {
		need(l.prefix + columns.Timestamp)
	}
	return l
}

func (l *Layout) path(f folder) string {
	date, hour := nullFolder, nullFolder
	if f.period != unstamped {
		start := time.Unix(f.period*l.Clock.period, 0).UTC()
		date, hour = start.Format(time.DateOnly), start.Format("15")
	}
	values := map[string]string{"topic": f.topic, "date": date, "hour": hour}
	var path strings.Builder
	for _, key := range l.keys {
		fmt.Fprintf(&path, "%s%s=%s/", l.prefix, key, values[key])
	}
	return path.String()
}

// Shape is a layout applied to a schema.
type Shape struct {
	*Layout
	format *parquetfile.Format
	// stored, topic and timestamp are indexes of a batch's columns.
	stored           []int
	topic, timestamp int
}

// Shape fails if the schema cannot be written.
func (l *Layout) Shape(schema *arrow.Schema) (s *Shape, err error) {
	if err := l.checkKeys(schema); err != nil {
		return nil, err
	}
	s = &Shape{Layout: l}
	var untyped []int
	for i, field := range schema.Fields() {
		switch field.Name {
		case l.prefix + columns.Topic:
			s.topic = i
		case l.prefix + columns.Timestamp:
			s.timestamp = i
		}
		switch {
		case slices.Contains(l.hidden, field.Name):
		case slices.ContainsFunc(l.keys, func(key string) bool { return strings.EqualFold(l.prefix+key, field.Name) }):
			return nil, invalid.Errorf("the column %q has the name of a folder key", field.Name)
		case field.Type.ID() == arrow.NULL:
			// Readers merge a missing column with the type that it gets later, but not a column of nulls.
			untyped = append(untyped, i)
		default:
			s.stored = append(s.stored, i)
		}
	}
	if len(s.stored) == 0 {
		s.stored = untyped
	}
	if len(s.stored) == 0 {
		return nil, invalid.Errorf("the files would have no columns, as a folder's key is left out of them")
	}
	fields := make([]arrow.Field, len(s.stored))
	for i, column := range s.stored {
		fields[i] = schema.Field(column)
	}
	if s.format, err = parquetfile.NewFormat(arrow.NewSchema(fields, nil), l.compression); err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	return s, nil
}

// checkKeys makes sure that Kafka's columns for the folders have come through the stages.
func (l *Layout) checkKeys(schema *arrow.Schema) error {
	if l.masksKey {
		return invalid.Errorf("a column that chooses the folders cannot be masked")
	}
	for _, own := range columns.Fields() {
		isKey := l.byTopic && own.Name == columns.Topic || l.byTime && own.Name == columns.Timestamp
		found, _ := schema.FieldsByName(l.prefix + own.Name)
		if isKey && (len(found) != 1 || !arrow.TypeEqual(found[0].Type, own.Type)) {
			return invalid.Errorf("the folders need the column %s, which a transform must keep as it is", l.prefix+own.Name)
		}
	}
	return nil
}

func (s *Shape) columns(record arrow.Record) []arrow.Array {
	stored := make([]arrow.Array, len(s.stored))
	for i, column := range s.stored {
		stored[i] = record.Column(column)
	}
	return stored
}

// stretch is the rows [from, until) of a batch.
type stretch struct{ from, until int }

// stretches cuts a batch, which is from one partition, wherever the folder changes.
func (s *Shape) stretches(record arrow.Record) iter.Seq2[folder, stretch] {
	return func(yield func(folder, stretch) bool) {
		var current folder
		if s.byTopic {
			topics, _ := record.Column(s.topic).(*array.String)
			current.topic = strings.Clone(topics.Value(0))
		}
		from, rows := 0, int(record.NumRows())
		if s.byTime {
			stamps, _ := record.Column(s.timestamp).(*array.Timestamp)
			for row, micros := range stamps.TimestampValues() {
				period := int64(unstamped)
				if stamps.IsValid(row) {
					period = s.Clock.PeriodOf(floorDiv(int64(micros), 1e6))
				}
				if period != current.period && row > 0 {
					if !yield(current, stretch{from, row}) {
						return
					}
					from = row
				}
				current.period = period
			}
		}
		yield(current, stretch{from, rows})
	}
}
