package export

import "errors"

// Why an export does not run. None of them changes the destination's data.
var (
	// ErrNotYet says that the window's end cannot be fixed yet. A later run may succeed.
	ErrNotYet = errors.New("the window is not complete yet")
	// ErrStrayStamp says that the window would end at a record stamped in the future,
	// which would leave the following windows empty. Exact time reads past such
	// records. It comes with ErrNotYet.
	ErrStrayStamp = errors.New("records of the window may lie behind one that is stamped in the future")
	// ErrOtherJob says that the destination holds the files of another job. It
	// comes with offsetrange.ErrInvalid.
	ErrOtherJob = errors.New("the destination belongs to another job")
	// ErrUnsafeStore says that the store let a create-only write replace an
	// object. It comes with offsetrange.ErrInvalid.
	ErrUnsafeStore = errors.New("the store ignores create-only writes, so it cannot keep rows from being doubled")
	// ErrDamaged says that something of the destination's was changed or deleted.
	ErrDamaged = errors.New("the destination is damaged")
	// ErrTooNew says that the destination was written in a later format.
	ErrTooNew = errors.New("the destination needs a newer karrow")
)

// errOvertaken says that another writer's commit has made our work void. We go
// on from the log.
var errOvertaken = errors.New("another writer came first")
