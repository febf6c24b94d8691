package commitlog

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// The version rises with any change that an older karrow must not ignore. A commit has the lowest that can hold it.
const (
	formatVersion   = 1
	abridgedVersion = 2
	upkeepVersion   = 3
)

// commit is an entry of the log: the whole state, and what was added to reach it.
type commit struct {
	Number int64 `json:"number"`
	// Token is random, and tells a writer whether a write that seemed to fail was its own.
	Token string `json:"token"`
	// Parent is the token of the commit before.
	Parent string `json:"parent,omitempty"`
	// Time is by the writer's clock. It and Sum are only for people.
	Time time.Time `json:"time,omitzero"`
	Sum  *sum      `json:"totals,omitempty"`
	lake.State
	// Retention is nil until it is turned on.
	Retention *retention `json:"retention,omitempty"`
	// MayAbridge is handed on from the first commit. A writer of version 1 drops it, for good.
	MayAbridge bool `json:"mayAbridge,omitempty"`
	// Base is nil unless the commit is stored abridged.
	Base *base `json:"base,omitempty"`

	Ranges      []lake.Advance    `json:"ranges,omitempty"`
	Files       []lake.File       `json:"files,omitempty"`
	DeadLetters []lake.File       `json:"deadLetters,omitempty"`
	Gaps        []offsetrange.Gap `json:"gaps,omitempty"`
	// Retried is the dead-letter files that publishing deletes.
	Retried []lake.File `json:"retried,omitempty"`
	// Revoked is the writers that may commit no more, so that their files can be deleted.
	Revoked []string `json:"revoked,omitempty"`
}

func (c commit) allFiles() []lake.File { return slices.Concat(c.Files, c.DeadLetters) }

// successor has what is handed on from commit to commit.
func (c commit) successor(token string, state lake.State, added lake.Totals) commit {
	next := commit{Number: c.Number + 1, Token: token, Parent: c.Token, State: state, Retention: c.Retention}
	next.Sum = &sum{Since: next.Number, Totals: added}
	if c.Sum != nil {
		next.Sum = &sum{Since: c.Sum.Since, Totals: c.Sum.Plus(added)}
	}
	return next
}

func (c commit) version() int {
	hasUpkeep := c.Retention != nil || len(c.Retried) > 0 || slices.ContainsFunc(c.DeadLetters, func(f lake.File) bool { return lake.IsElsewhere(f.Path) })
	switch {
	case hasUpkeep, c.Generation > 0, c.Seal != "", c.Continues != "":
		return upkeepVersion
	case c.Base != nil:
		return abridgedVersion
	}
	return formatVersion
}

// checkParent notices a commit that was deleted and made anew. It can tell only for neighbours.
func (c commit) checkParent(earlier commit) error {
	if c.Number == earlier.Number+1 && c.Parent != earlier.Token {
		return fmt.Errorf("%w: %s does not follow from the commit before it", lake.ErrDamaged, commitName(c.Number))
	}
	return nil
}

// envelope is the stored form. Every version keeps its first field.
type envelope struct {
	Version  int             `json:"karrowExport"`
	Checksum uint32          `json:"crc32"`
	Commit   json.RawMessage `json:"commit"`
}

func (c commit) encode() ([]byte, error) {
	if c.Base != nil {
		c.Positions = c.Base.moved(c.Positions)
	}
	body, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{c.version(), crc32.ChecksumIEEE(body), body})
	return append(data, '\n'), err
}

func decodeCommit(number int64, data []byte) (c commit, err error) {
	damaged := func(cause string) (commit, error) {
		return commit{}, fmt.Errorf("%w: %s: %s", lake.ErrDamaged, commitName(number), cause)
	}
	var stored envelope
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > upkeepVersion: // whatever has become of the other fields
		return c, fmt.Errorf("%w: its format is %d, and this one reads up to %d", lake.ErrTooNew, stored.Version, upkeepVersion)
	case err != nil:
		return damaged(err.Error())
	case stored.Version < 1:
		return damaged("it has no format version")
	case stored.Checksum != crc32.ChecksumIEEE(stored.Commit):
		return damaged("its checksum does not match")
	}
	if err := json.Unmarshal(stored.Commit, &c); err != nil {
		return damaged(err.Error())
	}
	if c.Number != number {
		return damaged(fmt.Sprint("it holds commit ", c.Number))
	}
	return c, nil
}
