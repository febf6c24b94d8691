package typed

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// maxStrays is the most fields of one record that are rescued singly.
const maxStrays = 100

// A rescue is that of one record. A field's path is known only once its error has been
// returned, so each attempt at the record finds one more stray, and spares those before it.
type rescue struct {
	enabled bool
	strays  []converter.Reject
	spared  int
	// found is the text of the value at which this attempt has failed, if it may be spared.
	found *string
}

// Misfit is told of a value that does not fit the column, which had so many rows before it.
// It returns err, or nil if it has put a null in the value's place. text need not be called.
func (c *Column) Misfit(err error, rows int, text func() (string, bool)) error {
	r := &c.batch.rescue
	if !r.enabled || c.isRequired {
		return err
	}
	stray, isSound := text()
	if !isSound {
		return err
	}
	if r.spared == len(r.strays) || r.strays[r.spared].Text != stray {
		r.found = &stray
		return err
	}
	r.spared++
	c.Truncate(rows)
	c.AppendNull()
	return nil
}

// rescueRow tries a row that has failed again, while strays are the cause. It lists them if that works.
func (c *Column) rescueRow(row int, err error, again func() error) ([]converter.Reject, error) {
	r := &c.batch.rescue
	defer func() { *r = rescue{enabled: r.enabled} }()
	for r.found != nil && len(r.strays) < maxStrays {
		stray, fatal := judge(row, err)
		if fatal != nil {
			break
		}
		stray.Rescued, stray.Text = true, *r.found
		r.strays, r.found = append(r.strays, stray), nil
		c.Truncate(row)
		err = again()
		if err == nil {
			return r.strays[:r.spared], nil
		}
	}
	return nil, err
}

// TooNarrow marks the error for a number, if the column is one that can widen.
func (c *Column) TooNarrow(err error) error {
	if arrow.IsInteger(c.ID) || arrow.IsDecimal(c.ID) || c.ID == arrow.FLOAT32 {
		return widening.TooNarrow(err)
	}
	return err
}
