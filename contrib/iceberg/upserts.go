package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/lake"
)

// upserts keeps the last row of each key. A commit writes all its rows, and deletes those that they replace by position.
type upserts struct {
	d      *destination
	paths  []fieldpath.Path
	prefix string
	isCDC  bool
	// rejects says that a record which cannot be applied becomes a dead letter.
	rejects bool

	index *index // nil until the first commit
	// departed is the rows that the last commit has deleted, by the order of their events. A change of key needs them.
	departed, departing map[int64]spot
}

func newUpserts(d *destination, convert *converter.Options) (*upserts, error) {
	u := &upserts{d: d, isCDC: convert.CDC != ""}
	u.rejects = convert.OnBadRecord == converter.Rescue || convert.OnBadRecord == converter.Skip && convert.Decide == nil
	needed := []string{columns.Value}
	if convert.Flatten {
		u.prefix, needed = columns.FlatPrefix, []string{columns.FlatPrefix + columns.Tombstone}
	}
	if u.isCDC {
		needed = []string{converter.CDCOp, converter.CDCTime, converter.CDCSource, converter.CDCUnchanged}
	}
	needed = append(needed, u.prefix+columns.Topic, u.prefix+columns.Partition, u.prefix+columns.Offset, u.prefix+columns.Key)
	texts := d.UpsertBy
	if len(texts) == 0 {
		texts = []string{u.prefix + columns.Key}
	}
	for _, text := range texts {
		path, err := fieldpath.Parse(strings.TrimSpace(text))
		if err != nil {
			return nil, invalid.Errorf("the key of upserts: %w", err)
		}
		u.paths, needed = append(u.paths, path), append(needed, path.String())
	}
	if i := slices.IndexFunc(convert.Drop, u.isOfKey); i >= 0 {
		return nil, invalid.Errorf("%s cannot be dropped, as upserts go by it", convert.Drop[i])
	}
	if convert.OnBadRecord == converter.Keep {
		return nil, invalid.Errorf("a bad record that is kept would replace its key's row by nulls; skip or rescue it")
	}
	if convert.Where != "" {
		d.layout.Warn("a record that the condition leaves out neither replaces nor deletes its key's row")
	}
	for _, name := range needed {
		isChosen := func(chosen string) bool {
			return chosen == name || strings.HasPrefix(name, chosen+".") || name == columns.Value && strings.HasPrefix(chosen, "value.")
		}
		if slices.Contains(convert.Drop, name) && (name != u.prefix+columns.Key || len(d.UpsertBy) == 0) {
			return nil, invalid.Errorf("%s cannot be dropped, as upserts need it", name)
		}
		if len(convert.Columns) > 0 && !slices.ContainsFunc(convert.Columns, isChosen) {
			convert.Columns = append(slices.Clip(convert.Columns), name)
		}
	}
	return u, nil
}

// isOfKey reports whether a field is within the key, or holds some of it.
func (u *upserts) isOfKey(text string) bool {
	field, _ := fieldpath.Parse(text)
	return slices.ContainsFunc(u.paths, func(path fieldpath.Path) bool {
		depth := min(len(path), len(field))
		return depth > 0 && slices.Equal(path[:depth], field[:depth])
	})
}

// String is part of the stored format.
func (u *upserts) String() string {
	var texts []string
	for _, path := range u.paths {
		texts = append(texts, path.String())
	}
	return strings.Join(texts, ",")
}

func (u *upserts) close() {
	if u.index != nil {
		u.index.close()
		u.index = nil
	}
}

// resolve adds the deletes that a change's events call for. The index stays in a transaction until settle.
func (u *upserts) resolve(ctx context.Context, a *attempt, next *stored, c lake.Change, written *ledger, files *delta) error {
	if len(written.events) == 0 {
		return nil
	}
	staged, err := a.staged(c.Writer)
	if err != nil {
		return err
	}
	rows := rowReader{staged, a.files, written.keying}
	if err := u.synchronize(ctx, rows); err != nil {
		return fmt.Errorf("the index of keys: %w", err)
	}
	r := &resolution{upserts: u, deleted: positions{}, before: map[spot]spot{}, truncates: maps.Clone(next.Truncates)}
	u.departing = map[int64]spot{}
	ids := map[int64]int64{}
	for i, file := range c.Files {
		ids[int64(file.Serial)], err = u.index.addFile(ctx, files.rows[i])
		if err != nil {
			return err
		}
	}
	events := slices.Clone(written.events) // Another attempt may need them as they are.
	for i := range events {
		events[i].file = ids[events[i].file]
	}
	if err := r.apply(ctx, events); err != nil {
		return fmt.Errorf("the index of keys: %w", err)
	}
	patches, err := r.fill(ctx, rows)
	if err != nil {
		return fmt.Errorf("filling in unchanged values: %w", err)
	}
	next.Truncates, files.rows = r.truncates, append(files.rows, patches...)
	files.deletes, err = u.writeDeletes(a, staged.Metadata(), c.Writer, r.deleted)
	return err
}

// synchronize starts a transaction in which the index describes the attempt's base.
func (u *upserts) synchronize(ctx context.Context, rows rowReader) (err error) {
	for _, afresh := range []bool{false, true} { // It is only a cache, so whatever is wrong with it is mended alike.
		if u.index == nil {
			u.departed = nil
			u.index, err = openIndex(ctx, u.d, afresh)
		}
		if u.index != nil {
			err = u.index.follow(ctx, rows)
		}
		if err == nil || ctx.Err() != nil {
			break
		}
		u.close()
	}
	return err
}

// settle keeps the index in step with an attempt's fate.
func (u *upserts) settle(ctx context.Context, a *attempt) {
	if u.index == nil {
		return
	}
	// After a look-up, the result may have others' commits too.
	isOurs := a.fate == lake.Committed && a.isDirect
	if isOurs && u.index.tx != nil {
		u.departed = u.departing
	}
	if err := u.index.settle(ctx, snapshotID(a.base), a.result, isOurs); err != nil {
		u.close()
	}
}
