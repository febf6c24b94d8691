package take

// run is the rows [from, from+length), or that many nulls if from is negative.
type run struct{ from, length int }

func (r run) isNull() bool { return r.from < 0 }

// selection is the rows to take, in order: either as runs, or scattered and without a null.
type selection struct {
	scattered     []int32
	runs          []run
	length, nulls int
}

func selectionOf(rows []int32) selection {
	runs, previous, signs := 0, int32(-2), int32(0)
	for _, row := range rows {
		jump := row - previous - 1
		runs += int(uint32(jump|-jump) >> 31) // 1 unless it is 0, without a branch
		previous, signs = row, signs|row
	}
	if runs > 1 && len(rows) < longRun*runs && signs >= 0 {
		return selection{scattered: rows, length: len(rows)}
	}
	return runsOf(rows, runs)
}

func (s *selection) asRuns() selection {
	if s.scattered == nil {
		return *s
	}
	return runsOf(s.scattered, s.length)
}

func runsOf(rows []int32, runs int) selection {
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
	chosen = chosen.asRuns()
	inner := selection{runs: make([]run, 0, len(chosen.runs))}
	for _, r := range chosen.runs {
		if !r.isNull() {
			inner.add(run{int(offsets[r.from]), int(offsets[r.from+r.length] - offsets[r.from])})
		}
	}
	return inner
}
