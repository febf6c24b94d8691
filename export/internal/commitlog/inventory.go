package commitlog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/internal/lake"
)

// inventory is what one listing of a destination says about its log. A listing is
// no snapshot: all that it shows has existed, but it may lack what was made meanwhile.
type inventory struct {
	commits map[int64]bool
	// markers has the folders in which a commit is marked.
	markers map[int64][]string
	// files has one file or dead letter for each commit that names claim.
	files map[fileOwner]string
	// lastCommit is the highest of commits, and floor of the markers of pruning.
	lastCommit, floor    int64
	manifest, successful bool
	// occupant is a name that a destination without a log must not have.
	occupant string
}

func takeInventory(ctx context.Context, store lake.Store) (*inventory, error) {
	v := &inventory{commits: map[int64]bool{}, markers: map[int64][]string{}, files: map[fileOwner]string{}, lastCommit: noCommit}
	nested := map[string]bool{}
	for name, err := range store.List(ctx, "") {
		if err != nil {
			return nil, fmt.Errorf("listing the destination: %w", err)
		}
		if root, _, ok := strings.Cut(name, "/"+logFolder); ok {
			nested[root] = true
		}
		v.add(name)
	}
	// A destination inside this one has its own log to answer to.
	maps.DeleteFunc(v.files, func(_ fileOwner, name string) bool { return isWithin(name, nested) })
	return v, nil
}

func (v *inventory) add(name string) {
	if name == successName || strings.HasSuffix(name, dataEnding) {
		v.occupant = name
	}
	v.manifest = v.manifest || name == manifestName
	v.successful = v.successful || name == successName
	if number, ok := numberIn(name, logFolder, commitEnding); ok {
		v.commits[number] = true
		v.lastCommit = max(v.lastCommit, number)
	}
	if number, ok := numberIn(name, prunedFolder, ""); ok {
		v.floor = max(v.floor, number)
	}
	for _, folder := range []string{copiedFolder, publishedFolder} {
		if number, ok := numberIn(name, folder, ""); ok {
			v.markers[number] = append(v.markers[number], folder)
		}
	}
	if owner, ok := ownerOf(name); ok {
		// The shortest name is the original, if a nested destination is a copy of this one.
		if known, ok := v.files[owner]; !ok || len(name) < len(known) {
			v.files[owner] = name
		}
	}
}

// numbers has, in order, those of which a commit or a marker is left.
func (v *inventory) numbers() []int64 {
	numbers := slices.AppendSeq(slices.Collect(maps.Keys(v.commits)), maps.Keys(v.markers))
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func isWithin(name string, folders map[string]bool) bool {
	for i, letter := range name {
		if letter == '/' && folders[name[:i]] {
			return true
		}
	}
	return false
}

// trace is a name that exists only if the log has reached a number.
type trace struct {
	name   string
	number int64
}

// furthestTrace has the number noCommit if nothing speaks of a log.
func (v *inventory) furthestTrace() trace {
	furthest := trace{commitName(v.lastCommit), v.lastCommit}
	for number, folders := range v.markers {
		if number > furthest.number {
			furthest = trace{markerName(folders[0], number), number}
		}
	}
	for owner, name := range v.files {
		if owner.number > furthest.number {
			furthest = trace{name, owner.number}
		}
	}
	if v.manifest && furthest.number == noCommit {
		return trace{manifestName, 0}
	}
	return furthest
}

// endOfHole is the last number of a run of commits that the listing lacks.
func (v *inventory) endOfHole(first, furthest int64) int64 {
	last := furthest
	for number := range v.commits {
		if number > first {
			last = min(last, number-1)
		}
	}
	return last
}
