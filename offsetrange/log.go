package offsetrange

// Log is what a partition's leader holds at one moment.
type Log struct {
	TopicID TopicID
	// Epoch is the leader's epoch.
	Epoch Epoch
	// Start is the earliest offset.
	Start int64
	// End is the latest offset: under read_committed, the first offset of the
	// oldest open transaction if there is one, and otherwise HighWatermark.
	End int64
	// HighWatermark is the end of the replicated log.
	HighWatermark int64
}

// EndPosition is the position of a reader that has caught up.
func (l Log) EndPosition() Position { return Position{l.End, l.Epoch, l.TopicID} }

// Clip resolves the placeholders of r, and divides it into the part that the
// log still holds and the gaps on either side.
//
// The records of a re-created topic are not those that a range of the old one
// meant, so only a range that ends at [Latest] goes on to read them.
func (l Log) Clip(r Range) (Range, []Gap) {
	var gaps []Gap
	lose := func(from, until int64, cause Cause) {
		gaps = append(gaps, Gap{r.TopicPartition, from, until, cause})
	}

	if r.TopicID.Conflicts(l.TopicID) {
		if r.Until != Latest {
			return r.Lose(TopicReplaced)
		}
		lose(max(r.From, 0), Latest, TopicReplaced)
		r.From, r.FromEpoch = 0, Epoch{}
	}
	r.TopicID = l.TopicID

	if r.From == Earliest {
		r.From = l.Start
		if r.Until != Latest {
			r.From = min(r.From, r.Until)
		}
	}
	if r.Until == Latest {
		if r.From > l.HighWatermark {
			lose(l.HighWatermark, r.From, PastLogEnd)
			r.From, r.FromEpoch = l.End, Epoch{}
		}
		r.Until = max(l.End, r.From)
	}
	if r.From < l.Start && r.From < r.Until {
		survivor := min(l.Start, r.Until)
		lose(r.From, survivor, RecordsDeleted)
		r.From, r.FromEpoch = survivor, Epoch{}
	}
	if r.Until > l.HighWatermark && r.From < r.Until {
		end := max(l.HighWatermark, r.From)
		lose(end, r.Until, PastLogEnd)
		r.Until = end
	}
	if r.UntilEpoch.IsZero() {
		r.UntilEpoch = l.Epoch
	}
	return r, gaps
}

// Lose gives up all of r: it returns the empty range at r's end, and the gap.
func (r Range) Lose(cause Cause) (Range, []Gap) {
	var gaps []Gap
	if r.From != r.Until {
		gaps = []Gap{{r.TopicPartition, max(r.From, 0), r.Until, cause}}
	}
	r.Until = max(r.From, r.Until, 0)
	r.From, r.FromEpoch = r.Until, r.UntilEpoch
	return r, gaps
}
