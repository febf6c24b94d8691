package offsetset

// Sieve is shown a log's offsets in order. It admits those of a set, and notes the
// ones that never came.
type Sieve struct {
	next   Run
	rest   Set
	missed []Run
	// missing says that nothing has been admitted since the last of missed.
	missing bool
}

// Start forgets all before, and expects the offsets of s that are at or after from.
func (v *Sieve) Start(s Set, from int64) {
	*v = Sieve{}
	_, v.rest = s.Cut(from)
	v.next = v.rest.pop()
	v.next.From = max(v.next.From, from)
}

// Admits reports whether the set has the offset.
func (v *Sieve) Admits(offset int64) bool {
	v.pass(offset)
	if offset != v.next.From {
		return false
	}
	v.missing = false
	v.advance(offset + 1)
	return true
}

// Missed gives, once each, the stretches before until in which no offset of the set came.
func (v *Sieve) Missed(until int64) []Run {
	v.pass(until)
	missed := v.missed
	v.missed, v.missing = nil, false
	return missed
}

func (v *Sieve) pass(until int64) {
	for v.next.From < until {
		if !v.missing {
			v.missed, v.missing = append(v.missed, Run{From: v.next.From}), true
		}
		end := min(v.next.Until, until)
		v.missed[len(v.missed)-1].Until = end
		v.advance(end)
	}
}

func (v *Sieve) advance(to int64) {
	v.next.From = to
	if to == v.next.Until {
		v.next = v.rest.pop()
	}
}
