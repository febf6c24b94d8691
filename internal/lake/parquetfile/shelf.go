package parquetfile

import "io"

// Shelf is an output that takes pages before their turn. All columns fill pages
// at once, but a file has them column by column.
type Shelf interface {
	io.Writer
	// Shelve keeps a copy of data, which is not part of the file yet, and says where.
	// Several goroutines call it at once, also during Write and Place.
	Shelve(data []byte) (at int64, err error)
	// Place adds shelved bytes to the file, as Write would.
	Place(at, size int64)
	// Recall reads shelved bytes back.
	Recall(into []byte, at int64) error
}

// extent is bytes that wait for their turn in the file.
type extent struct {
	bytes           buffer // nil if they are on the shelf
	shelvedAt, size int64
}

// keep copies data to the shelf or, if that is nil, to memory.
func keep(shelf Shelf, data []byte) (e extent, err error) {
	e.size = int64(len(data))
	if shelf == nil {
		e.bytes = append(newBuffer(len(data)), data...)
	} else {
		e.shelvedAt, err = shelf.Shelve(data)
	}
	return e, err
}

// recall gives the bytes, which the caller frees.
func (e extent) recall(shelf Shelf) (buffer, error) {
	if shelf == nil {
		return e.bytes, nil
	}
	data := newBuffer(int(e.size))[:e.size]
	return data, shelf.Recall(data, e.shelvedAt)
}
