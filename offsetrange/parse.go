package offsetrange

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/base/bounds"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// ParseBound reads a bound as people type it:
//
//	earliest, latest
//	{"orders":{"0":23,"1":-1}}    Spark's offsets JSON
//	42                            an offset, for a single partition
//	2026-12-24, 2026-12-24 08:00  a date or time, placed in zone (nil is UTC)
//	2026-12-24T08:00:00Z          an RFC 3339 time
//	@1798099200000                epoch milliseconds
//	20m, 1h30m, 7d                an age, counted back from now
//
// A zoneless time that a clock change skips or repeats is an error.
func ParseBound(text string, now time.Time, zone *time.Location) (Bound, error) {
	text = strings.TrimSpace(text)
	if offset, ok := keyword(text); ok {
		return AtOffset(offset), nil
	}
	if strings.HasPrefix(text, "{") {
		return ParseOffsets(text)
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil && offset >= 0 {
		return AtOffset(offset), nil
	}
	if digits, ok := strings.CutPrefix(text, "@"); ok {
		if millis, err := strconv.ParseInt(digits, 10, 64); err == nil && millis >= 0 {
			return At(time.UnixMilli(millis)), nil
		}
	}
	if age, ok := parseAge(text); ok {
		return boundOf(spec{All: new(timePoint(now.Add(-age))), Age: &age}), nil
	}
	t, err := parseTime(text, cmp.Or(zone, time.UTC))
	if err != nil {
		return Bound{}, err
	}
	return At(t), nil
}

func keyword(text string) (int64, bool) {
	switch strings.ToLower(text) {
	case "earliest":
		return Earliest, true
	case "latest":
		return Latest, true
	}
	return 0, false
}

var agePattern = regexp.MustCompile(`^(?:(\d{1,4})d)?(\d.*)?$`)

// parseAge adds days of 24 hours to Go's durations.
func parseAge(text string) (time.Duration, bool) {
	match := agePattern.FindStringSubmatch(text)
	if match == nil || text == "" {
		return 0, false
	}
	days, _ := strconv.Atoi(match[1])
	age, err := time.ParseDuration(strconv.Itoa(24*days) + "h" + match[2])
	return age, err == nil
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	normal := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	if day, err := time.Parse(time.DateOnly, normal); err == nil {
		return startOfDay(day, zone), nil
	}
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(clock+offset, normal); err == nil {
				return t, nil
			}
		}
		if t, err := time.ParseInLocation(clock, normal, zone); err == nil {
			wall, _ := time.Parse(clock, normal)
			if !showsOnce(t, wall) {
				return t, invalid.Errorf("%q is skipped or repeated by a clock change in %v; add a UTC offset, such as +01:00", text, zone)
			}
			return t, nil
		}
	}
	return time.Time{}, invalid.Errorf("%.60q is not earliest, latest, an offset, offsets JSON, "+
		"a date or time (2026-12-24, 2026-12-24T08:00:00Z), @ and epoch milliseconds, or an age (20m)", text)
}

// startOfDay also serves zones whose clocks change at midnight.
func startOfDay(day time.Time, zone *time.Location) time.Time {
	t := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone)
	if t.Day() != day.Day() {
		_, t = t.ZoneBounds()
	}
	return t
}

// showsOnce reports whether t is the one instant at which its zone's clocks show wall.
func showsOnce(t, wall time.Time) bool {
	shows := func(instant time.Time) bool {
		_, offset := instant.Zone()
		return instant.Unix()+int64(offset) == wall.Unix()
	}
	for _, nearby := range []time.Time{t.Add(-12 * time.Hour), t.Add(12 * time.Hour)} {
		_, offset := nearby.Zone()
		if other := wall.Add(-time.Duration(offset) * time.Second).In(t.Location()); !other.Equal(t) && shows(other) {
			return false
		}
	}
	return shows(t)
}

// ParseOffsets reads Spark's offsets JSON, in which -2 is earliest, -1 is
// latest and a whole topic may have a keyword: {"a":{"0":23,"1":-1},"b":"earliest"}.
func ParseOffsets(text string) (Bound, error) {
	return parseByPartition(text, "offsets", func(offset int64) (bounds.Point, bool) {
		return offsetPoint(offset), offset >= Earliest
	})
}

// ParseTimestamps reads Spark's timestamps JSON, in epoch milliseconds:
// {"a":{"0":1798099200000}}.
func ParseTimestamps(text string) (Bound, error) {
	return parseByPartition(text, "timestamps", func(millis int64) (bounds.Point, bool) {
		return timePoint(time.UnixMilli(millis)), millis >= 0
	})
}

func parseByPartition(text, what string, point func(int64) (bounds.Point, bool)) (Bound, error) {
	var topics map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &topics); err != nil || topics == nil {
		return Bound{}, invalid.Errorf(`%s JSON %.60q is not like {"topic":{"0":23,"1":42}}`, what, text)
	}
	b := spec{ByTopic: map[string]bounds.Point{}, ByPartition: map[TopicPartition]bounds.Point{}}
	for topic, raw := range topics {
		var word string
		if json.Unmarshal(raw, &word) == nil {
			if offset, ok := keyword(word); ok {
				b.ByTopic[topic] = offsetPoint(offset)
				continue
			}
		}
		var partitions map[int32]*int64
		if err := json.Unmarshal(raw, &partitions); err != nil || partitions == nil {
			return Bound{}, invalid.Errorf(`%s JSON: topic %q has %.60q; want whole numbers by partition, like {"0":23}`, what, topic, raw)
		}
		for partition, value := range partitions {
			tp, valid := TopicPartition{topic, partition}, false
			if value != nil {
				b.ByPartition[tp], valid = point(*value)
			}
			if !valid {
				return Bound{}, invalid.Errorf("%s JSON: the value for %q is null or out of range", what, tp)
			}
		}
	}
	return boundOf(b), nil
}
