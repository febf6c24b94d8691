package export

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
	"github.com/karrow-go/karrow/internal/columns"
	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/parquetfile"
)

const (
	flatPrefix = "kafka_"
	// unstamped is the period of records without a timestamp. Readers take Hive's name for it as null.
	unstamped  = math.MinInt64
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
)

func (f Folders) keys() (keys []string) {
	for i, key := range []string{"topic", "date", "hour"} {
		if f&(1<<i) != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// folder tells the folders of one layout apart.
type folder struct {
	topic string
	// period counts days or hours of the zone's clock since 1970.
	period int64
}

// layout decides which folder a row goes to, and which columns its file has.
type layout struct {
	by     Folders
	clock  clock
	prefix string
	// hidden is the columns that are read only to choose the folder.
	hidden []string
}

// newLayout adds the columns that it needs to those that convert selects.
func newLayout(o Options, convert *converter.Options) *layout {
	l := &layout{by: o.PartitionBy, clock: clock{zone: o.Zone, period: 24 * 60 * 60}}
	if convert.Flatten {
		l.prefix = flatPrefix
	}
	if l.by&ByHour != 0 {
		l.clock.period = 60 * 60
	}
	need := func(name string) {
		if len(convert.Columns) > 0 && !slices.Contains(convert.Columns, name) {
			convert.Columns, l.hidden = append(slices.Clip(convert.Columns), name), append(l.hidden, name)
		}
	}
	if l.by&ByTopic != 0 {
		need(l.prefix + columns.Topic)
		l.hidden = append(l.hidden, l.prefix+columns.Topic)
	}
	if l.by&ByDate != 0 {
		need(l.prefix + columns.Timestamp)
	}
	return l
}

func (l *layout) path(f folder) string {
	date, hour := nullFolder, nullFolder
	if f.period != unstamped {
		start := time.Unix(f.period*l.clock.period, 0).UTC()
		date, hour = start.Format(time.DateOnly), start.Format("15")
	}
	values := map[string]string{"topic": f.topic, "date": date, "hour": hour}
	var path strings.Builder
	for _, key := range l.by.keys() {
		fmt.Fprintf(&path, "%s%s=%s/", l.prefix, key, values[key])
	}
	return path.String()
}

// fileShape is a layout applied to a schema.
type fileShape struct {
	*layout
	format *parquetfile.Format
	// stored, topic and timestamp are indexes of a batch's columns.
	stored           []int
	topic, timestamp int
}

func (l *layout) shape(schema *arrow.Schema, compression Compression) (s *fileShape, err error) {
	s = &fileShape{layout: l}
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
		case slices.ContainsFunc(l.by.keys(), func(key string) bool { return strings.EqualFold(l.prefix+key, field.Name) }):
			return nil, invalid.Errorf("the column %q has the name of a folder key", field.Name)
		case field.Type.ID() == arrow.NULL:
			// Readers merge a missing column with the type that it gets later, but not a column of nulls.
			untyped = append(untyped, i)
		default:
			s.stored = append(s.stored, i)
		}
	}
	if len(s.stored) == 0 {
		if s.stored = untyped; len(untyped) == 0 {
			return nil, invalid.Errorf("the files would have no columns, as a folder's key is left out of them")
		}
	}
	fields := make([]arrow.Field, len(s.stored))
	for i, column := range s.stored {
		fields[i] = schema.Field(column)
	}
	if s.format, err = parquetfile.NewFormat(arrow.NewSchema(fields, nil), parquetfile.Compression(compression)); err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	return s, nil
}

func (s *fileShape) columns(record arrow.Record) []arrow.Array {
	stored := make([]arrow.Array, len(s.stored))
	for i, column := range s.stored {
		stored[i] = record.Column(column)
	}
	return stored
}

// stretch is the rows [from, until) of a batch.
type stretch struct{ from, until int }

// stretches cuts a batch, which is from one partition, wherever the folder changes.
func (s *fileShape) stretches(record arrow.Record) iter.Seq2[folder, stretch] {
	return func(yield func(folder, stretch) bool) {
		var current folder
		if s.by&ByTopic != 0 {
			topics, _ := record.Column(s.topic).(*array.String)
			current.topic = strings.Clone(topics.Value(0))
		}
		from, rows := 0, int(record.NumRows())
		if s.by&ByDate != 0 {
			stamps, _ := record.Column(s.timestamp).(*array.Timestamp)
			for row, micros := range stamps.TimestampValues() {
				period := int64(unstamped)
				if stamps.IsValid(row) {
					period = s.clock.periodOf(floorDiv(int64(micros), 1e6))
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

// clock divides time into the days or hours of a zone. All its times are in seconds.
type clock struct {
	zone   *time.Location
	period int64
	// The zone has this offset during [from, until).
	offset, from, until int64
}

func (c *clock) periodOf(instant int64) int64 {
	if instant < c.from || instant >= c.until {
		local := time.Unix(instant, 0).In(c.zone)
		_, offset := local.Zone()
		start, end := local.ZoneBounds()
		if c.offset, c.from, c.until = int64(offset), start.Unix(), end.Unix(); end.IsZero() {
			c.until = math.MaxInt64
		}
	}
	return floorDiv(instant+c.offset, c.period)
}

// startOf may be off by a change of the clocks, so it must not decide a row's folder.
func (c *clock) startOf(period int64) time.Time {
	wall := time.Unix(period*c.period, 0).UTC()
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), 0, 0, 0, c.zone)
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}
