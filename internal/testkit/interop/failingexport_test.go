//go:build unix

package interop_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
)

// lake is a destination, and the runs that follow a topic into it.
type lake struct {
	store export.Dir
	// stop ends the runs, and waits for them.
	stop func()
	// rows caches the files, which never change.
	rows map[string][]testexport.Row

	mu       sync.Mutex
	failures []error
}

// startExport starts one run, or two that share a group.
func (c failingCluster) startExport(t *testing.T, query batch.Query, shared *group.Config) *lake {
	t.Helper()
	l := &lake{store: export.Dir(t.TempDir()), rows: map[string][]testexport.Row{}}
	sources := []*batch.Source{c.source(t)}
	if shared != nil {
		sources = []*batch.Source{c.memberSource(t), c.memberSource(t)}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, source := range sources {
		running.Go(func() {
			_, err := export.Run(ctx, source, query, l.store, export.Options{Follow: true, Interval: 250 * time.Millisecond, Group: shared})
			l.mu.Lock()
			defer l.mu.Unlock()
			l.failures = append(l.failures, err)
		})
	}
	l.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func (l *lake) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.failures...)
}

// published lists the rows of each partition as "offset value", with any repeats.
func (l *lake) published(t *testing.T) map[int32][]string {
	t.Helper()
	got := map[int32][]string{}
	for _, name := range testexport.Files(t, l.store) {
		if l.rows[name] == nil {
			l.rows[name] = testexport.FileRows(t, l.store, name)
		}
		for _, row := range l.rows[name] {
			place := testexport.Places([]testexport.Row{row})[0]
			partition := int32(place.Partition)
			got[partition] = append(got[partition], fmt.Sprint(place.Offset, " ", row["value"]))
		}
	}
	return got
}

// await waits until the destination has as many records as want.
func (l *lake) await(t *testing.T, want testrows.Set) {
	t.Helper()
	eventually(t, "wait for the export", func(context.Context) error {
		got := l.published(t)
		for tp, records := range want {
			if l.failure() == nil && len(got[tp.Partition]) < len(records) {
				return fmt.Errorf("%v has %d of %d records", tp, len(got[tp.Partition]), len(records))
			}
		}
		return nil
	})
	require.NoError(t, l.failure())
}

// requireOnce demands these records, each once and in the order of the files' names.
func (l *lake) requireOnce(t *testing.T, want testrows.Set) {
	t.Helper()
	rows := map[int32][]string{}
	for tp, records := range want {
		for _, record := range records {
			rows[tp.Partition] = append(rows[tp.Partition], fmt.Sprint(record.Offset, " ", base64.StdEncoding.EncodeToString(record.Value)))
		}
	}
	require.Equal(t, rows, l.published(t))
}
