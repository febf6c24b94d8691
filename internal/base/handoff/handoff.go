// Package handoff passes a value through a public interface, such as a user's wrapper, to our code behind it.
package handoff

import "context"

type key[T any] struct{}

// With returns a context that carries value.
func With[T any](ctx context.Context, value T) context.Context {
	return context.WithValue(ctx, key[T]{}, value)
}

// From returns the value of that type, if the context carries one.
func From[T any](ctx context.Context) (value T, ok bool) {
	value, ok = ctx.Value(key[T]{}).(T)
	return value, ok
}
