package testexport

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync/atomic"

	"github.com/karrow-go/karrow/export"
)

var errDead = errors.New("the process has died")

// death ends a process at one call to any of its stores.
type death struct {
	callsLeft atomic.Int64
	// takesEffect says whether that call does.
	takesEffect bool
}

func (d *death) do(effect func() error) error {
	left := d.callsLeft.Add(-1)
	if left > 0 {
		return effect()
	}
	if left == 0 && d.takesEffect {
		_ = effect()
	}
	return errDead
}

type mortal struct {
	store export.Store
	*death
}

func (m mortal) Create(ctx context.Context, name string, content *io.SectionReader) error {
	return m.do(func() error { return m.store.Create(ctx, name, content) })
}

func (m mortal) Read(ctx context.Context, name string) (data []byte, err error) {
	if m.callsLeft.Load() <= 0 { // A death at a read leaves what one at the next write does.
		return nil, errDead
	}
	return m.store.Read(ctx, name)
}

func (m mortal) Copy(ctx context.Context, from, to string) error {
	return m.do(func() error { return m.store.Copy(ctx, from, to) })
}

func (m mortal) Delete(ctx context.Context, name string) error {
	return m.do(func() error { return m.store.Delete(ctx, name) })
}

func (m mortal) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	if m.callsLeft.Load() <= 0 {
		return func(yield func(string, error) bool) { yield("", errDead) }
	}
	return m.store.List(ctx, prefix)
}
