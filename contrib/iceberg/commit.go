package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/internal/lake"
)

// delta is the files that a commit adds.
type delta struct{ rows, deletes []ice.DataFile }

// Commit implements [lake.Destination].
func (d *destination) Commit(ctx context.Context, c lake.Change) (lake.Fate, error) {
	fate, err := d.commit(ctx, func(a *attempt, next *stored) (*delta, error) {
		if d.isSwept(c.Writer) {
			return nil, fmt.Errorf("%w: maintenance has deleted this writer's files", lake.ErrOvertaken)
		}
		if err := cmp.Or(c.Conflict(d.head.State), d.noteLetters(c, next)); err != nil {
			return nil, err
		}
		next.State, next.Totals = next.After(c), next.Totals.Plus(c.Totals())
		if written, ok := c.Ledger.(*ledger); ok {
			return d.prepare(ctx, a, next, c, written)
		}
		return nil, nil
	})
	if fate != lake.Committed || err != nil {
		return fate, err
	}
	if len(c.Retried) > 0 {
		d.retriesSeen++
	}
	if d.head.Number%upkeepEvery == 0 {
		err = d.keepUp(ctx)
	}
	return fate, err
}

// prepare has the table take on the schema and the partitions of a change's files.
func (d *destination) prepare(ctx context.Context, a *attempt, next *stored, c lake.Change, written *ledger) (*delta, error) {
	now, err := written.form.refit(d, a.base)
	if err != nil {
		return nil, err
	}
	a.before, next.Partitioned = now.updates, next.Partitioned || !now.spec.IsUnpartitioned()
	files := &delta{}
	for _, file := range c.Files {
		described, err := describe(now.spec, now.schema, ice.EntryContentData, file, written.partitions[file.Identity])
		if err != nil {
			return nil, err
		}
		files.rows = append(files.rows, described)
	}
	if d.upserts == nil {
		return files, nil
	}
	return files, d.upserts.resolve(ctx, a, next, c, written, files)
}

// commit makes a snapshot and the state that goes with it, on top of whatever others commit meanwhile.
func (d *destination) commit(ctx context.Context, change func(*attempt, *stored) (*delta, error)) (lake.Fate, error) {
	for {
		if err := d.catchUp(ctx); err != nil {
			return lake.Void, err
		}
		a, err := d.newAttempt()
		if err != nil {
			return lake.Void, err
		}
		next := d.head.successor(a.base)
		files, err := change(a, &next)
		var tx *table.Transaction
		if err == nil {
			tx, err = a.snapshot(ctx, next, cmp.Or(files, &delta{}))
		}
		err = a.finish(ctx, tx, err)
		if d.upserts != nil {
			d.upserts.settle(ctx, a)
		}
		if a.fate == lake.Committed && err == nil {
			return a.fate, d.publish(ctx)
		}
		if !errors.Is(err, errMoved) {
			return a.fate, err
		}
		d.isShared = true
	}
}

// catchUp looks at a table that others commit to, which is cheaper than an attempt that is bound to fail.
func (d *destination) catchUp(ctx context.Context) error {
	if d.isShared {
		before := d.table.MetadataLocation()
		if _, err := d.Refresh(ctx); err != nil {
			return err
		}
		d.isShared = d.table.MetadataLocation() != before
	}
	return d.publish(ctx)
}

// snapshot is made even without files: two commits that only set properties would not see each other.
func (a *attempt) snapshot(ctx context.Context, next stored, files *delta) (*table.Transaction, error) {
	state, stateErr := json.Marshal(next)
	summary, summaryErr := next.summary()
	staged, err := a.staged(a.d.NewWriter())
	if err := cmp.Or(stateErr, summaryErr, err); err != nil {
		return nil, err
	}
	a.before = append(slices.Clip(a.before), table.NewSetPropertiesUpdate(ice.Properties{stateProperty: string(state)}))
	tx := staged.NewTransaction()
	if len(files.rows)+len(files.deletes) == 0 {
		return tx, tx.AddFiles(ctx, nil, summary, true)
	}
	return tx, tx.NewRowDelta(summary).AddRows(files.rows...).AddDeletes(files.deletes...).Commit(ctx)
}
