package commitlog

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// The version rises with any change that an older karrow must not ignore. A commit has the lowest that can hold it.
const (
	formatVersion   = 1
	abridgedVersion = 2
)

// commit is an entry of the log: the whole state, and what was added to reach it.
type commit struct {
	Number int64 `json:"number"`
	// Token is random, and tells a writer whether a write that seemed to fail was its own.
	Token string `json:"token"`
	// Parent is the token of the commit before.
	Parent string `json:"parent,omitempty"`
	lake.State
	// MayAbridge is handed on from the first commit. A writer of version 1 drops it, for good.
	MayAbridge bool `json:"mayAbridge,omitempty"`
	// Base is nil unless the commit is stored abridged.
	Base *base `json:"base,omitempty"`

	Ranges      []lake.Advance    `json:"ranges,omitempty"`
	Files       []lake.File       `json:"files,omitempty"`
	DeadLetters []lake.File       `json:"deadLetters,omitempty"`
	Gaps        []offsetrange.Gap `json:"gaps,omitempty"`
	// Revoked is the writers that may commit no more, so that their files can be deleted.
	Revoked []string `json:"revoked,omitempty"`
}

func (c commit) allFiles() []lake.File { return slices.Concat(c.Files, c.DeadLetters) }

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
	version := formatVersion
	if c.Base != nil {
		version, c.Positions = abridgedVersion, c.Base.moved(c.Positions)
	}
	body, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{version, crc32.ChecksumIEEE(body), body})
	return append(data, '\n'), err
}

func decodeCommit(number int64, data []byte) (c commit, err error) {
	damaged := func(cause string) (commit, error) {
		return commit{}, fmt.Errorf("%w: %s: %s", lake.ErrDamaged, commitName(number), cause)
	}
	var stored envelope
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > abridgedVersion: // whatever has become of the other fields
		return c, fmt.Errorf("%w: its format is %d, and this one reads up to %d", lake.ErrTooNew, stored.Version, abridgedVersion)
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
