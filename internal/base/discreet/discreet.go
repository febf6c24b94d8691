// Package discreet lets an error about a record be told without quoting the record.
package discreet

import "errors"

type twoFacedError struct {
	error
	plain string
}

func (e twoFacedError) Unwrap() error { return e.error }

// New is [errors.New] for a text that has nothing of a record in it.
func New(text string) error { return twoFacedError{errors.New(text), text} }

// Or gives err a second wording, which has nothing of a record in it.
func Or(err error, plain string) error { return twoFacedError{err, plain} }

// Text returns that wording. Any other error may quote a record, and gives the fallback.
func Text(err error, fallback string) string {
	if known, ok := errors.AsType[twoFacedError](err); ok {
		return known.plain
	}
	return fallback
}
