package take

// run is the rows [from, from+length), or that many nulls if from is negative.
type run struct{ from, length int }

func (r run) isNull() bool { return r.from < 0 }

// selection is the rows to take, in order.
type selection struct {
	runs          []run
	length, nulls int
}

func selectionOf(rows []int32) selection {
	runs := min(len(rows), 1)
	for i := 1; i < len(rows); i++ {
		if rows[i] != rows[i-1]+1 {
			runs++
		}
	}
	s := selection{runs: make([]run, 0, runs)}
	for _, row := range rows {
		s.add(run{int(row), 1})
	}
	return s
}

func (s *selection) add(next run) {
	if next.length == 0 {
		return
	}
	s.length += next.length
	if next.isNull() {
		s.nulls += next.length
	}
	if len(s.runs) > 0 {
		last := &s.runs[len(s.runs)-1]
		continues := last.isNull() == next.isNull() && (next.isNull() || last.from+last.length == next.from)
		if continues {
			last.length += next.length
			return
		}
	}
	s.runs = append(s.runs, next)
}

func (s *selection) isWhole(length int) bool {
	return len(s.runs) == 1 && s.runs[0] == run{0, length}
}

// elements selects what the chosen lists or strings hold.
func elements[O int32 | int64](offsets []O, chosen selection) selection {
	inner := selection{runs: make([]run, 0, len(chosen.runs))}
	for _, r := range chosen.runs {
		if !r.isNull() {
			inner.add(run{int(offsets[r.from]), int(offsets[r.from+r.length] - offsets[r.from])})
		}
	}
	return inner
}
