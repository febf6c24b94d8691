package typed

import (
	"errors"
	"strconv"
	"strings"
)

// PathError is an error in one field of a record. Its path grows as the error
// is returned through the enclosing fields, so good records pay nothing for it.
type PathError struct {
	// Path is such as user.tags[2].
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + ": " + e.Err.Error() }

func (e *PathError) Unwrap() error { return e.Err }

// InField says that err, which is not nil, happened inside the named field.
func InField(err error, name string) error {
	if inner, ok := err.(*PathError); ok { //nolint:errorlint // unwrapping would drop the outer message
		return &PathError{Path: joinPath(name, inner.Path), Err: inner.Err}
	}
	return &PathError{Path: name, Err: err}
}

// AtIndex says that err, which is not nil, happened inside an element of a list.
func AtIndex(err error, index int) error { return InField(err, "["+strconv.Itoa(index)+"]") }

// AtKey says that err, which is not nil, happened inside an entry of a map.
func AtKey(err error, key string) error { return InField(err, "["+strconv.Quote(key)+"]") }

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" || strings.HasPrefix(inner, "[") {
		return outer + inner
	}
	return outer + "." + inner
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks an error as the decoder's and not the record's, such as a registry
// outage. [Column.DecodeWithin] stops and returns err.
func Fatal(err error) error { return fatalError{err} }

// AsFatal returns the error that was given to [Fatal], or nil if err is a record's.
func AsFatal(err error) error {
	fatal, _ := errors.AsType[fatalError](err)
	return fatal.error
}
