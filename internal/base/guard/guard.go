// Package guard keeps a panic in a user's code from ending the process on one of our goroutines.
package guard

import (
	"fmt"
	"runtime/debug"
)

// Call turns a panic into an error with its stack. If the panic's value is an error, that is wrapped.
func Call(call func() error) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n%s", caught, debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n%s", caught, debug.Stack())
		}
	}()
	return call()
}

// Value is [Call] for a function with a result.
func Value[T any](call func() (T, error)) (value T, err error) {
	err = Call(func() (err error) {
		value, err = call()
		return err
	})
	return value, err
}
