package lake

import (
	"math"
	"time"
)

// Clock divides time into the days or hours of a zone. All its times are in seconds.
type Clock struct {
	zone   *time.Location
	period int64
	// The zone has this offset during [from, until).
	offset, from, until int64
}

// Period is how long a folder lasts.
func (c *Clock) Period() time.Duration { return time.Duration(c.period) * time.Second }

// PeriodOf counts the days or hours since 1970.
func (c *Clock) PeriodOf(instant int64) int64 {
	if instant < c.from || instant >= c.until {
		local := time.Unix(instant, 0).In(c.zone)
		_, offset := local.Zone()
		start, end := local.ZoneBounds()
		c.offset, c.from, c.until = int64(offset), start.Unix(), end.Unix()
		if end.IsZero() {
			c.until = math.MaxInt64
		}
	}
	return floorDiv(instant+c.offset, c.period)
}

// HourAfter is when a period ends, in hours of the zone's clock since 1970.
func (c *Clock) HourAfter(period int64) int64 { return (period + 1) * (c.period / (60 * 60)) }

// StartOf may be off by a change of the clocks, so it must not decide a row's folder.
func (c *Clock) StartOf(period int64) time.Time {
	wall := time.Unix(period*c.period, 0).UTC()
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), 0, 0, 0, c.zone)
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}
