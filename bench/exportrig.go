package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/offsetrange"
)

// exportSchema is that of the values which an eventSource makes.
const exportSchema = "id BIGINT, user BIGINT, kind STRING, cents BIGINT, note STRING"

// An exportRig is what the export suites share: the command, Python and a folder.
type exportRig struct {
	*lab
	dir, karrow, python string
	destinations        int
}

func withExportRig(run func(context.Context, *exportRig) error) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) (err error) {
		r := &exportRig{lab: l}
		if r.dir, err = os.MkdirTemp("", "karrow-bench"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
		if r.karrow, err = buildCommand(ctx, r.dir); err != nil {
			return err
		}
		if r.python, err = pyenv.Python(ctx); err != nil {
			return err
		}
		return run(ctx, r)
	}
}

func (r *exportRig) newDestination() string {
	r.destinations++
	return filepath.Join(r.dir, fmt.Sprint("lake-", r.destinations))
}

func (r *exportRig) exportArgs(t topic, to string, flags ...string) []string {
	return append([]string{"export", "-b", strings.Join(r.brokers, ","), "-t", t.Name, "--to", to, "--value", "json"}, flags...)
}

// script runs one of the Python scripts, and returns the JSON values that it prints.
func script[T any](ctx context.Context, r *exportRig, name string, args ...string) (values []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, r.python, append([]string{filepath.Join("export", name)}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		values = append(values, *new(T))
		err = decoder.Decode(&values[len(values)-1])
	}
	if err != nil || len(values) == 0 {
		return nil, fmt.Errorf("%s: %w\n%s", name, err, &stderr)
	}
	return values, nil
}

// timeExport measures the whole process of `karrow export`.
func (r *exportRig) timeExport(ctx context.Context, t topic, to string, flags ...string) (result, error) {
	schema := exportSchema
	if t.Placed {
		schema += ", shop STRING, at TIMESTAMP"
	}
	args := r.exportArgs(t, to, append(flags, "--until", "latest", "--schema", schema)...)
	costs, err := script[result](ctx, r, "measure.py", append([]string{r.karrow}, args...)...)
	if err != nil {
		return result{}, err
	}
	return costs[0], nil
}

// contents is what DuckDB finds in a destination. Records are rows and dead letters.
type contents struct {
	Rows, Records, Distinct int64
	Digest                  string
}

// requireOnce fails unless each destination has each of the topic's records once.
func (r *exportRig) requireOnce(ctx context.Context, t topic, destinations ...string) ([]contents, error) {
	found, err := script[contents](ctx, r, "digest.py", destinations...)
	for i, c := range found {
		if c.Records != t.records() || c.Distinct != t.records() {
			return nil, fmt.Errorf("%s has %d records, %d of them distinct, of the topic's %d", destinations[i], c.Records, c.Distinct, t.records())
		}
	}
	return found, err
}

// filesIn counts the files with an ending, and their bytes.
func filesIn(dir, ending string) (files int, bytes int64, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ending) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files, bytes = files+1, bytes+info.Size()
		}
		return err
	})
	return files, bytes, err
}

// karrowExport does the command's work through the library, for -cpuprofile.
var karrowExport = contestant{name: "karrow export", countsOnly: true, run: func(ctx context.Context, j job, m *meter) (err error) {
	dir, err := os.MkdirTemp("", "karrow-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	pool, err := consumerpool.Open(cluster.Config{Brokers: j.Brokers}, consumerpool.Config{Memory: defaultBudget * mib / 4})
	if err != nil {
		return err
	}
	defer pool.Close()
	query := batch.Query{Topics: offsetrange.Topics(j.Topic.Name), Until: offsetrange.AtLatest()}
	if query.Convert.Value, err = fromjson.New(ddl.MustParse(exportSchema), fromjson.Options{}); err != nil {
		return err
	}
	var options export.Options
	if j.Topic.Spacing != 0 {
		options.PartitionBy = export.ByHour
	}
	summary, err := export.Run(ctx, batch.NewSource(pool), query, export.Dir(dir), options)
	m.count(summary.Rows)
	return err
}}
