package main

import (
	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/consumerpool"
)

// queryFlags say what to read. Each group has a file of its own.
type queryFlags struct {
	Connection connectionFlags `embed:"" group:"Connection:"`
	Selection  selectionFlags  `embed:"" group:"Topics:"`
	Range      rangeFlags      `embed:"" group:"Range:"`
	Columns    columnFlags     `embed:"" group:"Columns:"`
	Reading    readingFlags    `embed:"" group:"Reading:"`
}

// job is the flags in the library's terms, checked as far as is possible without a broker.
type job struct {
	config cluster.Config
	query  batch.Query
	stream batch.StreamOptions
	// settings is -F and then -X, apart because credentials belong to the URL beside them.
	settings []properties.List
}

func (f *queryFlags) job(proc *process, streaming bool) (j job, err error) {
	// -X comes first, so that the flags overwrite what it set.
	if j, err = f.Connection.job(proc, streaming); err != nil {
		return job{}, err
	}
	for _, apply := range []func(*batch.Query) error{f.Selection.apply, f.Range.apply, f.Reading.apply} {
		if err := apply(&j.query); err != nil {
			return job{}, err
		}
	}
	if err := f.Columns.apply(proc, &j); err != nil {
		return job{}, err
	}
	return j, nil
}

func (j job) open(budget memoryBudget) (*batch.Source, error) {
	pool, err := consumerpool.Open(j.config, consumerpool.Config{Memory: int64(budget)})
	if err != nil {
		return nil, err
	}
	return batch.NewSource(pool), nil
}
