package guard

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
)

// Log keeps a log handler's panic, which has no caller of its own to go to.
type Log struct{ failure atomic.Pointer[error] }

// Logger gives a logger that does not panic.
func (l *Log) Logger(theirs *slog.Logger) *slog.Logger { return slog.New(handler{theirs.Handler(), l}) }

// Take gives the first panic since the last call, or nil.
func (l *Log) Take() error {
	if failure := l.failure.Swap(nil); failure != nil {
		return *failure
	}
	return nil
}

type handler struct {
	theirs slog.Handler
	log    *Log
}

func (h handler) try(call func()) {
	err := Call(func() error {
		call()
		return nil
	})
	if err != nil {
		h.log.failure.CompareAndSwap(nil, new(fmt.Errorf("the log handler: %w", err)))
	}
}

func (h handler) Enabled(ctx context.Context, level slog.Level) (enabled bool) {
	h.try(func() { enabled = h.theirs.Enabled(ctx, level) })
	return enabled
}

func (h handler) Handle(ctx context.Context, record slog.Record) (err error) {
	h.try(func() { err = h.theirs.Handle(ctx, record) })
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.theirs.WithAttrs(attrs), h.log}
}
func (h handler) WithGroup(name string) slog.Handler { return handler{h.theirs.WithGroup(name), h.log} }
