package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// warningHandler shows a decoder's warnings like the command's own.
type warningHandler struct{ proc *Process }

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (h warningHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h warningHandler) WithGroup(string) slog.Handler      { return h }

func (h warningHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attr := range record.Attrs {
		text += fmt.Sprintf(" %s=%q", attr.Key, attr.Value)
	}
	h.proc.Warnf("%s", text)
	return nil
}

// noticeHandler shows only the notices of a source's log. The command has its own words for the other warnings.
type noticeHandler struct{ warningHandler }

func (h noticeHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h noticeHandler) WithGroup(string) slog.Handler      { return h }

func (h noticeHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == cluster.NoticeKey {
			h.proc.Warnf("%s", record.Message)
		}
	}
	return nil
}

// skipCounter counts the records that --on-bad-record skip leaves out.
type skipCounter struct {
	count int64
	first *converter.BadRecordError
}

func (s *skipCounter) add(bad *converter.BadRecordError) {
	s.count++
	s.first = cmp.Or(s.first, bad)
}

// tell warns of those since the last call.
func (s *skipCounter) tell(proc *Process) {
	if s.first != nil {
		partition := offsetrange.TopicPartition{Topic: s.first.Topic, Partition: s.first.Partition}
		proc.Warnf("skipped %s, the first in %v at offset %d: %s", counted(s.count, "bad record"), partition, s.first.Offset, s.first.Reason())
	}
	*s = skipCounter{}
}

const (
	exactTimeAdvice = " (--exact-time 5m, or all, reads on past such stamps)"
	noMatchNote     = "no topic matches the pattern (--topic-pattern must match a whole name)"
)

// planNotes says where a plan holds less than the user may expect.
func planNotes(plan batch.Plan) (notes []string) {
	if len(plan.End) == 0 {
		notes = append(notes, noMatchNote)
	}
	return append(notes, caveats(plan)...)
}

func caveats(plan batch.Plan) (notes []string) {
	for _, open := range plan.OpenTransactions {
		outcome := "the read ends before them"
		goesPast := func(r offsetrange.Range) bool {
			return r.TopicPartition == open.TopicPartition && r.Until > open.Offset
		}
		if slices.ContainsFunc(plan.Ranges, goesPast) {
			outcome = "the read waits for it to end"
		}
		notes = append(notes, fmt.Sprintf("%v; %s", open, outcome))
	}
	for _, expired := range plan.ExpiredStarts {
		notes = append(notes, expired.String())
	}
	for _, stray := range plan.StrayStamps {
		notes = append(notes, stray.String()+exactTimeAdvice)
	}
	return notes
}
