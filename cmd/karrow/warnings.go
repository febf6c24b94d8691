package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// warningHandler shows a decoder's warnings like the command's own.
type warningHandler struct{ proc *process }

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
	h.proc.warnf("%s", text)
	return nil
}

// skipCounter counts the records that --on-bad-record skip leaves out.
type skipCounter struct {
	count int64
	first *converter.BadRecordError
}

func (s *skipCounter) add(bad *converter.BadRecordError) {
	if s.count++; s.first == nil {
		s.first = bad
	}
}

// tell warns of those since the last call.
func (s *skipCounter) tell(proc *process) {
	if s.first != nil {
		proc.warnf("skipped %s bad %s, the first in %v at offset %d: %s", humanize.Comma(s.count),
			english.PluralWord(int(s.count), "record", ""), offsetrange.TopicPartition{Topic: s.first.Topic, Partition: s.first.Partition}, s.first.Offset, s.first.Reason())
	}
	*s = skipCounter{}
}
