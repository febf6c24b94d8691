// Package isotime reads the ISO 8601 text that people type and producers write.
package isotime

import (
	"strings"
	"time"
)

// ClockLayouts are those of a time of day. Go reads a fraction after any seconds.
var ClockLayouts = []string{"15:04:05", "15:04"}

var zoneLayouts = []string{"Z07:00", "Z0700", "Z07"}

// Parse reads a date, or a date and a time. Without an offset it is no instant, and its clock is given as UTC's.
func Parse(text string) (t time.Time, isInstant, ok bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true, true
	}
	if t, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))]); err != nil || len(text) == len(time.DateOnly) {
		return t, false, err == nil
	}
	spaced := strings.Replace(strings.ToUpper(text), "T", " ", 1)
	for _, clock := range ClockLayouts {
		layout := time.DateOnly + " " + clock
		if t, err := time.Parse(layout, spaced); err == nil {
			return t, false, true
		}
		for _, zone := range zoneLayouts {
			if t, err := time.Parse(layout+zone, spaced); err == nil {
				return t, true, true
			}
		}
	}
	return time.Time{}, false, false
}
