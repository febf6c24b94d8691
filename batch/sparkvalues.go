package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/base/textfile"
	"github.com/karrow-go/karrow/offsetrange"
)

// This file parses the values of Spark's options.

func parseAssign(text string) (offsetrange.Selection, error) {
	malformed := fmt.Errorf(`%.60q is not like {"topic":[0,1]}`, text)
	var topics map[string][]*int32
	if json.Unmarshal([]byte(text), &topics) != nil {
		return offsetrange.Selection{}, malformed
	}
	var partitions []offsetrange.TopicPartition
	for topic, numbers := range topics {
		for _, number := range numbers {
			if number == nil {
				return offsetrange.Selection{}, malformed
			}
			partitions = append(partitions, offsetrange.TopicPartition{Topic: topic, Partition: *number})
		}
	}
	selection := offsetrange.Partitions(partitions...)
	return selection, selection.Validate()
}

func parseSubscribe(text string) (offsetrange.Selection, error) {
	names := textfile.Items(strings.Split(text, ","))
	selection := offsetrange.Topics(names...)
	return selection, selection.Validate()
}

func parseSubscribePattern(expr string) (offsetrange.Selection, error) {
	if err := offsetrange.Pattern(expr).Validate(); err != nil {
		return offsetrange.Selection{}, err
	}
	// Go would take these for literal characters, and silently select other topics.
	if javaSetOperation.MatchString(expr) {
		return offsetrange.Selection{}, errors.New("nested character classes and &&, as in Java, are not supported")
	}
	selection := offsetrange.Pattern(`.*(?:` + expr + `).*`)
	return selection, selection.Validate()
}

var javaSetOperation = regexp.MustCompile(`\[[^\]]*(\[|&&)`)

func parseOffsets(text string) (offsetrange.Bound, error) {
	if word := strings.ToLower(text); word == "earliest" || word == "latest" || strings.HasPrefix(text, "{") {
		return offsetrange.ParseBound(text, time.Time{}, nil)
	}
	return offsetrange.Bound{}, fmt.Errorf(`%.60q is not earliest, latest, or JSON like {"topic":{"0":23}}`, text)
}

func parseTimestamp(text string) (offsetrange.Bound, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis < 0 {
		return offsetrange.Bound{}, fmt.Errorf("%.60q is not a time in epoch milliseconds", text)
	}
	return offsetrange.At(time.UnixMilli(millis)), nil
}

// either parses one of two words, and gives true for the first.
func either(first, second string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		if !strings.EqualFold(text, first) && !strings.EqualFold(text, second) {
			return false, fmt.Errorf("%.60q is neither %s nor %s", text, first, second)
		}
		return strings.EqualFold(text, first), nil
	}
}

func wholeNumber(least int64, bits int) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, bits)
		if err != nil || n < least {
			return 0, fmt.Errorf("%.60q is not a whole number from %d to %d", text, least, int64(math.MaxInt64)>>(64-bits))
		}
		return n, nil
	}
}

func milliseconds(least int64) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		millis, err := wholeNumber(least, 64)(text)
		return scale(time.Millisecond, millis), err
	}
}

var delayUnits = map[string]time.Duration{
	"us": time.Microsecond, "ms": time.Millisecond, "": time.Millisecond, "s": time.Second,
	"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

func parseDelay(text string) (time.Duration, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	unit, known := delayUnits[strings.ToLower(suffix)]
	if err != nil || !known {
		return 0, fmt.Errorf("%.60q is not a whole number followed by us, ms, s, m, min, h or d", text)
	}
	return scale(unit, count), nil
}

// scale multiplies, up to a time that is as good as for ever, yet safe to add to another.
func scale(unit time.Duration, count int64) time.Duration {
	const longest = math.MaxInt64 / 8
	if unit <= 0 || count <= 0 {
		return 0
	}
	return unit * time.Duration(min(count, max(longest/int64(unit), 1)))
}
