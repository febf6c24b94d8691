package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// childTimeout turns a contestant that hangs into a failure.
const childTimeout = 5 * time.Minute

// standings hold each contestant's medians, by name.
type standings map[string]result

// contest checks that the contestants give the same rows, then times them in
// turns, so that a drift of the machine falls on all alike.
func (l *lab) contest(ctx context.Context, j job, rounds int, contestants []contestant) (standings, error) {
	log.Printf("measuring %s", j.Topic.Name)
	if err := l.compareRows(ctx, j, contestants); err != nil {
		return nil, err
	}
	runs := map[string][]result{}
	for round := range rounds {
		for turn := range contestants {
			c := contestants[(round+turn)%len(contestants)]
			r, err := l.measure(ctx, c, j)
			if err != nil {
				return nil, err
			}
			runs[c.name] = append(runs[c.name], r)
		}
	}
	medians := standings{}
	for name, results := range runs {
		medians[name] = summarize(results)
	}
	return medians, l.profile(ctx, j, contestants)
}

// compareRows is the untimed pass. It also warms the broker and the page cache.
func (l *lab) compareRows(ctx context.Context, j job, contestants []contestant) error {
	j.Digest = true
	var first, want string
	for _, c := range contestants {
		if c.countsOnly {
			continue
		}
		r, err := l.measure(ctx, c, j)
		if err != nil {
			return err
		}
		if first == "" {
			first, want = c.name, r.Digest
		}
		if r.Digest != want {
			return fmt.Errorf("%s and %s read different rows from %s", first, c.name, j.Topic.Name)
		}
	}
	return nil
}

func (l *lab) profile(ctx context.Context, j job, contestants []contestant) error {
	if l.profileDir == "" {
		return nil
	}
	if err := os.MkdirAll(l.profileDir, 0o750); err != nil {
		return err
	}
	for _, c := range contestants {
		j.Profile = filepath.Join(l.profileDir, j.Topic.Name+"."+slug(c.name)+".pprof")
		if _, err := l.measure(ctx, c, j); err != nil {
			return err
		}
	}
	return nil
}

// slug makes a name fit for a file.
func slug(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "-")
}

// measure runs a contestant once, in a fresh process, and checks its row count.
func (l *lab) measure(ctx context.Context, c contestant, j job) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()

	j.Contestant, j.Brokers = c.name, l.brokers
	child, err := childProcess(ctx, j)
	if err != nil {
		return result{}, err
	}
	out, err := child.Output()
	if err != nil {
		return result{}, fmt.Errorf("%s on %s: %w", c.name, j.Topic.Name, err)
	}
	var r result
	if err := json.Unmarshal(out, &r); err != nil {
		return result{}, fmt.Errorf("%s's result: %w", c.name, err)
	}
	if want := j.Topic.records(); r.Rows != want {
		return result{}, fmt.Errorf("%s read %d rows of %s, which has %d", c.name, r.Rows, j.Topic.Name, want)
	}
	return r, nil
}

// summarize takes the median of each cost and the worst count of connections.
func summarize(runs []result) result {
	return result{
		Rows:        runs[0].Rows,
		CPU:         median(runs, func(r result) time.Duration { return r.CPU }),
		Wall:        median(runs, func(r result) time.Duration { return r.Wall }),
		Allocations: median(runs, func(r result) uint64 { return r.Allocations }),
		Connections: slices.MaxFunc(runs, func(a, b result) int { return cmp.Compare(a.Connections, b.Connections) }).Connections,
	}
}

func median[T time.Duration | uint64 | float64](runs []result, of func(result) T) T {
	values := make([]T, len(runs))
	for i, r := range runs {
		values[i] = of(r)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
