// Package invalid makes the errors for mistakes in settings and arguments.
package invalid

import (
	"errors"
	"fmt"
)

// Err is offsetrange.ErrInvalid.
var Err = errors.New("invalid argument")

// Errorf formats an error that matches [Err].
func Errorf(format string, args ...any) error {
	return mistakeError{fmt.Errorf(format, args...)}
}

type mistakeError struct{ error }

func (e mistakeError) Unwrap() error      { return e.error }
func (mistakeError) Is(target error) bool { return target == Err }
