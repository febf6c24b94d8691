package timetext

import (
	"bytes"
	"time"
)

// No layout of package time covers the spellings of ISO 8601 and SQL, and trying
// several in turn costs more than decoding the rest of a record.

var (
	daysInMonth  = [13]int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	nanosOfDigit = [9]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}
)

// notDigits is beyond every range that a pair of digits is checked against.
const notDigits = 10_000

func pair(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return notDigits
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// parseISO reads a date, with or without a time and an offset, as Unix time. With
// asWritten the offset is not applied.
func parseISO(text []byte, zone *time.Location, asWritten bool) (seconds, nanos int64, ok bool) {
	if len(text) < len("2006-01-02") || text[4] != '-' || text[7] != '-' {
		return 0, 0, false
	}
	days, ok := daysSince1970(pair(text[0], text[1])*100+pair(text[2], text[3]), pair(text[5], text[6]), pair(text[8], text[9]))
	if !ok {
		return 0, 0, false
	}
	text = text[10:]
	hasClock := len(text) > 0 && (text[0] == 'T' || text[0] == ' ' || text[0] == 't')
	if hasClock {
		seconds, nanos, text, ok = cutClock(text[1:])
		if !ok {
			return 0, 0, false
		}
	}
	seconds += days * secondsPerDay
	switch {
	case len(text) == 0 && zone != time.UTC:
		wall := time.Unix(seconds, 0).UTC()
		return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone).Unix(), nanos, true
	case len(text) == 0, string(text) == "Z":
		return seconds, nanos, true
	}
	offset, ok := parseOffset(text)
	if asWritten {
		return seconds, nanos, ok
	}
	return seconds - offset, nanos, ok
}

func daysSince1970(year, month, day int) (int64, bool) {
	if year > 9999 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > daysInMonth[month] {
		isLeapYear := year%4 == 0 && (year%100 != 0 || year%400 == 0)
		if !isLeapYear || month != 2 || day != 29 {
			return 0, false
		}
	}
	// Years that start in March end with their leap day. The extra 400 keep them positive.
	y, m := uint(year+400), uint(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	const daysBefore1970 = 865_566
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - daysBefore1970, true
}

// cutClock reads hours and minutes, and any seconds and fraction.
func cutClock(text []byte) (seconds, nanos int64, rest []byte, ok bool) {
	if len(text) < len("15:04") || text[2] != ':' {
		return 0, 0, nil, false
	}
	hour, minute, second := pair(text[0], text[1]), pair(text[3], text[4]), 0
	text = text[5:]
	if len(text) >= len(":05") && text[0] == ':' {
		second = pair(text[1], text[2])
		text = text[3:]
		hasFraction := len(text) > 1 && (text[0] == '.' || text[0] == ',') && text[1]-'0' <= 9
		if hasFraction {
			text = text[1:]
			count := 0
			for ; count < len(text) && text[count]-'0' <= 9; count++ {
				if count < len(nanosOfDigit) {
					nanos += int64(text[count]-'0') * nanosOfDigit[count]
				} else if text[count] != '0' {
					return 0, 0, nil, false
				}
			}
			text = text[count:]
		}
	}
	return int64(hour*3600 + minute*60 + second), nanos, text, hour < 24 && minute < 60 && second < 60
}

// parseOffset returns seconds east of UTC.
func parseOffset(text []byte) (int64, bool) {
	text = bytes.TrimPrefix(text, []byte(" "))
	// Java and Go write the zone's name after the offset, which already says all.
	if end := bytes.IndexAny(text, "[ "); end >= 0 {
		if !isZoneName(text[end:]) {
			return 0, false
		}
		text = text[:end]
	}
	switch string(text) {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	if len(text) < len("+07") || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, minutes := pair(text[1], text[2]), 0
	if len(text) > len("+07") {
		rest := bytes.TrimPrefix(text[3:], []byte(":"))
		if len(rest) != 2 {
			return 0, false
		}
		minutes = pair(rest[0], rest[1])
	}
	offset := int64(hours*3600 + minutes*60)
	if text[0] == '-' {
		offset = -offset
	}
	return offset, hours < 24 && minutes < 60
}

func isZoneName(text []byte) bool {
	if text[0] == '[' {
		return text[len(text)-1] == ']'
	}
	return len(text) > 1 && !bytes.ContainsFunc(text[1:], func(r rune) bool { return r < 'A' || r > 'Z' })
}
