package stamps

import (
	"math"
	"time"
)

// Record is a record's place, and its timestamp in milliseconds: -1 if it has none.
type Record struct{ Offset, Stamp int64 }

// ClockSkew is how far apart two clocks may be before one of them counts as wrong.
const ClockSkew = time.Minute

// leastRealStamp leaves out the -1 and 0 of producers that have no clock, which date nothing.
const leastRealStamp = 1

// A rule is shown records in the log's order.
type rule interface {
	see(Record)
	// satisfied says that no more need be fetched.
	satisfied() bool
}

// A boundary is a rule that looks for where a time falls.
type boundary interface {
	rule
	// pick is the choice so far, or nil, and whether later records cannot change it.
	pick() (choice *Record, final bool)
}

// first picks the first record stamped at or after limit.
type first struct {
	limit int64
	// watchful looks at the records after the pick, too.
	watchful bool

	found *Record
	// passedEarlier says that a record came before the pick, and followed that one came after it.
	passedEarlier, followed bool
	// contradiction follows the pick, but is stamped before limit and long before the pick.
	contradiction *Record
}

func (f *first) see(r Record) {
	switch {
	case f.found == nil && r.Stamp >= f.limit:
		f.found = new(r)
	case f.found == nil:
		f.passedEarlier = f.passedEarlier || r.Stamp >= leastRealStamp
	case r.Stamp >= 0:
		f.followed = true
		longBefore := r.Stamp < f.limit && r.Stamp < f.found.Stamp-ClockSkew.Milliseconds()
		if longBefore && f.contradiction == nil {
			f.contradiction = new(r)
		}
	}
}

func (f *first) satisfied() bool { return f.found != nil && (f.followed || !f.watchful) }

func (f *first) pick() (*Record, bool) { return f.found, f.found != nil }

// last picks the last record.
type last struct{ found *Record }

func (l *last) see(r Record)  { l.found = &r }
func (*last) satisfied() bool { return false }

// witnessesNeeded is how many records must agree that a time has passed.
const witnessesNeeded = 1000

// passed picks the record from which on the log stays at or after limit.
//
// Stamps beyond limit may come from a fast clock. But even that clock measures how
// much time goes by. So a run of them is believed only once it has advanced as far
// as the record before it was short of limit, and for at least margin.
type passed struct {
	limit, margin int64
	// shortfall is how far the last record before the run was short of limit.
	shortfall int64

	start     *Record // of the run
	least     int64   // of the run's stamps
	witnesses int
	// broken says that a record was stamped before limit.
	broken bool
}

// never is a margin that no run covers.
const never = math.MaxInt64

func (p *passed) see(r Record) {
	switch {
	case r.Stamp < 0 || p.satisfied():
		return
	case r.Stamp < p.limit:
		p.start, p.witnesses, p.shortfall, p.broken = nil, 0, p.limit-r.Stamp, true
		return
	case p.start == nil:
		p.start, p.least = new(r), r.Stamp
	}
	p.least = min(p.least, r.Stamp)
	if r.Stamp-p.least >= max(p.margin, p.shortfall) {
		p.witnesses++
	}
}

func (p *passed) satisfied() bool { return p.witnesses >= witnessesNeeded }

func (p *passed) pick() (*Record, bool) { return p.start, p.satisfied() }

// untilBroken is a [passed] that is also satisfied by one record before its limit.
type untilBroken struct{ passed }

func (u *untilBroken) satisfied() bool { return u.broken || u.passed.satisfied() }
