package commitlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// manifest sums a finished window up, for people and for other programs. It
// depends only on the log, so every run would write the same.
type manifest struct {
	Version     int                 `json:"karrowExport"`
	Job         lake.Job            `json:"job"`
	Rows        int64               `json:"rows"`
	Bytes       int64               `json:"bytes"`
	Rejected    int64               `json:"rejected"`
	Gaps        []offsetrange.Gap   `json:"gaps"`
	Ranges      []offsetrange.Range `json:"ranges"`
	Files       []lake.File         `json:"files"`
	DeadLetters []lake.File         `json:"deadLetters"`
}

func (m *manifest) add(c commit) {
	m.Gaps = append(m.Gaps, c.Gaps...)
	for _, file := range c.Files {
		file.Staged = ""
		m.Files, m.Rows, m.Bytes = append(m.Files, file), m.Rows+file.Rows, m.Bytes+file.Bytes
	}
	for _, file := range c.DeadLetters {
		file.Staged = ""
		m.DeadLetters, m.Rejected = append(m.DeadLetters, file), m.Rejected+file.Rows
	}
}

// Finish completes the log, and writes the manifest and _SUCCESS.
func (l *Log) Finish(ctx context.Context) (already bool, err error) {
	if err := l.head.checkPlanRead(); err != nil {
		return false, err
	}
	_, err = l.commit(ctx, change{Change: lake.Change{Generation: l.head.Generation}, complete: true})
	wasComplete := errors.Is(err, lake.ErrOvertaken) && l.head.Complete
	if err != nil && !wasComplete {
		return false, err
	}
	leftovers, err := l.ListStaged(ctx)
	if err == nil {
		err = l.sweep(ctx, leftovers)
	}
	if err != nil {
		return false, err
	}
	if _, err := l.Read(ctx, successName); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	m, err := l.manifest(ctx)
	if err == nil {
		err = l.checkPresent(ctx, slices.Concat(m.Files, m.DeadLetters))
	}
	if err != nil {
		return false, err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return false, err
	}
	if err := l.create(ctx, manifestName, append(text, '\n')); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("writing the manifest: %w", err)
	}
	if err := l.create(ctx, successName, nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("writing %s: %w", successName, err)
	}
	return false, nil
}

func (l *Log) manifest(ctx context.Context) (manifest, error) {
	m := manifest{
		Version: formatVersion, Job: l.head.Job, Ranges: append([]offsetrange.Range{}, l.head.Plan...),
		Gaps: []offsetrange.Gap{}, Files: []lake.File{}, DeadLetters: []lake.File{}, // not null
	}
	parent := commit{Number: noCommit}
	for number := range l.head.Number {
		c, err := l.mustRead(ctx, number)
		if err != nil {
			return m, err
		}
		if err := c.checkParent(parent); err != nil {
			return m, err
		}
		if c.Generation == l.head.Generation {
			m.add(c)
		}
		parent = c
	}
	return m, l.head.checkParent(parent)
}

// checkPresent keeps _SUCCESS from vouching for a file that was deleted between two runs.
func (l *Log) checkPresent(ctx context.Context, files []lake.File) error {
	missing := make(map[string]bool, len(files))
	for _, file := range files {
		if !lake.IsElsewhere(file.Path) {
			missing[file.Path] = true
		}
	}
	for name, err := range l.List(ctx, "") {
		if err != nil {
			return fmt.Errorf("listing the destination: %w", err)
		}
		delete(missing, name)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: %d committed files are missing, such as %s; empty it and export again",
			lake.ErrDamaged, len(missing), slices.Min(slices.Collect(maps.Keys(missing))))
	}
	return nil
}

// checkPlanRead keeps a window from being completed anywhere but at its end.
func (c commit) checkPlanRead() error {
	for _, r := range c.Plan {
		if offset := c.Positions[r.TopicPartition].Offset; offset != r.Until {
			return fmt.Errorf("%w: the window has %v, but commit %d stands at offset %d", lake.ErrDamaged, r, c.Number, offset)
		}
	}
	return nil
}
