package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/lake"
)

// errMoved says that an attempt is certain never to count, as the table has changed since its base.
var errMoved = errors.New("the table has changed")

// attempt is one try at a commit. The library makes its snapshots, and takes it for the
// catalog. It then commits only onto exactly its base, and finds out what has become of that.
type attempt struct {
	d     *destination
	base  table.Metadata
	files *draft
	// before is our own updates, which the library finds applied.
	before []table.Update
	fate   lake.Fate
	// result is the table after the commit.
	result *table.Table
	// isDirect says that the result is the catalog's answer, and so has nobody else's commit after ours.
	isDirect bool
}

func (d *destination) newAttempt() (*attempt, error) {
	files, err := d.access.get()
	return &attempt{d: d, base: d.table.Metadata(), files: &draft{WriteFileIO: files}}, err
}

// staged is the base after our own updates. The files that the library writes for it are named as a writer's.
func (a *attempt) staged(writer string) (*table.Table, error) {
	onlyHere := ice.Properties{
		table.WriteDataPathKey: dataFolder(a.base) + writer,
		// Or the library would store a mapping, which the next new field would outdate.
		table.DefaultNameMappingKey:   cmp.Or(a.base.Properties()[table.DefaultNameMappingKey], "[]"),
		table.ManifestMergeEnabledKey: "false",
	}
	meta, err := table.UpdateTableMetadata(a.base, append(slices.Clone(a.before), table.NewSetPropertiesUpdate(onlyHere)), "")
	if err != nil {
		return nil, err
	}
	files := placing{a.files, dataFolder(meta)}
	return table.New(a.d.Name, meta, a.d.table.MetadataLocation(), func(context.Context) (iceio.IO, error) { return files, nil }, a), nil
}

// finish takes the error so far. Without one, it commits.
func (a *attempt) finish(ctx context.Context, tx *table.Transaction, err error) error {
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	if err == nil && a.result == nil && len(a.before) > 0 { // The library had nothing to add.
		_, _, err = a.CommitTable(ctx, a.d.Name, nil, nil)
	}
	switch a.fate {
	case lake.Committed: // An error is then of the deletion of expired files, which are only garbage.
		return a.d.adopt(a.result)
	case lake.Void:
		a.files.discard()
	case lake.Unknown:
	}
	return err
}

// LoadTable implements [table.CatalogIO].
func (a *attempt) LoadTable(ctx context.Context, _ table.Identifier) (*table.Table, error) {
	return a.d.load(ctx)
}

// CommitTable implements [table.CatalogIO]. Its errors never ask the library to replay the commit.
func (a *attempt) CommitTable(ctx context.Context, name table.Identifier, theirs []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	updates = slices.Concat(a.before, updates)
	requirements := a.requirements(theirs)
	a.fate = lake.Unknown
	// The same request can be sent again while the table stands at its base: at most one of them counts.
	result, err := patiently(ctx, func(ctx context.Context) (*table.Table, error) {
		meta, location, err := a.d.Catalog.CommitTable(ctx, name, requirements, updates)
		if err != nil {
			return a.lookUp(context.WithoutCancel(ctx), requirements, updates, explain("committing to the catalog", err))
		}
		a.isDirect = true
		return table.New(name, detached(meta), location, a.d.access.source().FS, a.d.Catalog), nil
	})
	if err != nil {
		return nil, "", err
	}
	a.fate, a.result = lake.Committed, result
	return result.Metadata(), result.MetadataLocation(), nil
}

// detached copies metadata that the library has built. That keeps its base alive, and so a following run would hold every version.
func detached(meta table.Metadata) table.Metadata {
	text, marshalErr := json.Marshal(meta)
	parsed, err := table.ParseMetadataBytes(text)
	if cmp.Or(marshalErr, err) != nil { // The commit stands all the same.
		return meta
	}
	return parsed
}

func (a *attempt) requirements(theirs []table.Requirement) []table.Requirement {
	all := []table.Requirement{
		table.AssertTableUUID(a.base.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, snapshotID(a.base)),
		table.AssertCurrentSchemaID(a.base.CurrentSchema().ID), table.AssertLastAssignedFieldID(a.base.LastColumnID()),
		table.AssertDefaultSpecID(a.base.DefaultPartitionSpec()),
	}
	for _, requirement := range theirs { // Expiry rests on the other branches and tags too.
		if requirement.GetType() == all[1].GetType() && requirement.Validate(a.base) == nil {
			all = append(all, requirement)
		}
	}
	return all
}

// lookUp takes no error's word: some catalogs misname a conflict, and a proxy may lose an answer.
func (a *attempt) lookUp(ctx context.Context, requirements []table.Requirement, updates []table.Update, failure error) (*table.Table, error) {
	latest, err := a.d.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("%v; %w", failure, err) //nolint:errorlint // a conflict must not reach the library
	}
	isBroken := func(r table.Requirement) bool { return r.Validate(latest.Metadata()) != nil }
	if !slices.ContainsFunc(requirements, isBroken) {
		if errors.Is(failure, table.ErrCommitFailed) { // with a change that does not concern us
			return nil, catalogError{errors.New(failure.Error()), cluster.ErrUnreachable}
		}
		return nil, failure
	}
	intended, err := table.UpdateTableMetadata(a.base, updates, "")
	if err != nil {
		return nil, err
	}
	ours, parent := snapshotID(intended), snapshotID(a.base)
	isDecided := isSame(ours, parent) || isSame(snapshotID(latest.Metadata()), parent) || latest.Metadata().TableUUID() != a.base.TableUUID()
	if !isSame(ours, parent) && latest.SnapshotByID(*ours) != nil {
		return latest, nil
	}
	for _, snapshot := range ancestry(latest.Metadata()) {
		if !isDecided && isSame(snapshot.ParentSnapshotID, ours) {
			return latest, nil
		}
		isDecided = isDecided || isSame(snapshot.ParentSnapshotID, parent)
	}
	if !isDecided { // The positions still keep the rows from being doubled, but the files may be in use.
		return nil, fmt.Errorf("%w: the snapshots since this commit's base have expired", lake.ErrOvertaken)
	}
	a.fate = lake.Void
	return nil, errMoved
}
