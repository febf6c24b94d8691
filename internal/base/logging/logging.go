// Package logging brings a source's logger and a caller's context together.
package logging

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/karrow-go/karrow/internal/base/handoff"
)

// Silent logs nothing.
var Silent = slog.New(slog.DiscardHandler)

// Choose gives own unless it is nil, and else the logger of the source that ctx is reading from.
func Choose(ctx context.Context, own *slog.Logger) *slog.Logger {
	sources, _ := handoff.From[*slog.Logger](ctx)
	return cmp.Or(own, sources, Silent)
}

// Within gives a logger whose records all carry ctx, for work that outlasts a call.
func Within(ctx context.Context, logger *slog.Logger) *slog.Logger {
	return slog.New(bound{logger.Handler(), context.WithoutCancel(ctx)})
}

type bound struct {
	inner slog.Handler
	ctx   context.Context
}

func (b bound) Enabled(_ context.Context, level slog.Level) bool {
	return b.inner.Enabled(b.ctx, level)
}
func (b bound) Handle(_ context.Context, r slog.Record) error { return b.inner.Handle(b.ctx, r) }
func (b bound) WithAttrs(attrs []slog.Attr) slog.Handler {
	return bound{b.inner.WithAttrs(attrs), b.ctx}
}
func (b bound) WithGroup(name string) slog.Handler { return bound{b.inner.WithGroup(name), b.ctx} }
