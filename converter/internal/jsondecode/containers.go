package jsondecode

import (
	"hash/maphash"
	"slices"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
	"github.com/karrow-go/karrow/internal/base/need"
)

// errRepeatedKey starts a record again, this time looking ahead for the last of
// each key: an Arrow map may not hold one twice, and cannot drop an earlier entry.
var errRepeatedKey = discreet.New("a map repeats a key")

func (b *Binding) object(n *node, i int) (_ int, err error) {
	if n.depth >= typed.MaxDepth {
		return i, typed.ErrTooDeep
	}
	var others entries
	if n.others != nil {
		others = b.beginEntries(n.others, i)
	}
	text, row := b.Text, n.column.Len()
	previous := &n.keys.start
	i, more := b.Open(i, '}')
	for more {
		k, keyAt := previous.next, i
		if k.startsAt(text, i) && (len(k.literal) <= headSize || k.standsAt(text, i)) {
			i = jsonscan.Space(text, i+len(k.literal))
		} else {
			if k, i, err = b.lookUp(n, i); err != nil {
				return i, err
			}
			previous.next = k
		}
		previous = k

		switch field := k.field; {
		case field != nil:
			// Of a repeated key, the last counts.
			if field.column.Len() != row && !n.column.Seek(field.column, row) {
				return i, typed.ErrBatchFull
			}
			i, err = b.value(field, i)
		case k.unneeded:
			i, err = b.Skip(i, n.depth+1)
		case n.others != nil:
			if len(b.hashes) == others.firstHash && !n.column.Seek(n.others.column, row) {
				return i, typed.ErrBatchFull
			}
			i, err = b.entry(&others, keyAt)
			if err != nil {
				return i, err
			}
		case b.options.Strict:
			i, err = b.newField(n, k, keyAt, i)
		default:
			i, err = b.Skip(i, n.depth+1)
		}
		if err != nil {
			return i, typed.InField(err, b.nameAt(keyAt))
		}

		if text[i] == ',' {
			i = jsonscan.Space(text, i+1)
		} else if text[i] == '}' {
			i, more = i+1, false
		} else if i, more, err = b.Next(i, '}'); err != nil {
			return i, err
		}
	}
	if n.others != nil && len(b.hashes) > others.firstHash {
		err = b.endEntries(&others)
	}
	n.column.EndStruct()
	return i, err
}

// lookUp reads a key that was not predicted, and returns the position of its value.
func (b *Binding) lookUp(n *node, i int) (_ *key, _ int, err error) {
	text := b.Text
	var name []byte
	if end := jsonscan.PlainEnd(text, i+1); text[i] == '"' && string(text[end:end+2]) == `":` {
		name, i = text[i+1:end], jsonscan.Space(text, end+2)
	} else if name, i, err = b.Key(i); err != nil {
		return nil, i, err
	}
	slot := n.keys.slot(name)
	if *slot != nil {
		return *slot, i, nil
	}
	if !b.options.Strict && n.others == nil {
		if field, found := n.keys.nearMiss(name); found {
			b.options.Warnings.nearMiss(n, field, string(name))
		}
	}
	skipped := n.keys.addSkipped(slot, name, !n.column.Misses(string(name)))
	if *slot != nil {
		b.describeSkipped(n, skipped)
	}
	return skipped, i, nil
}

// nameAt reads again a key that is known to be valid.
func (b *Binding) nameAt(i int) string {
	name, _, _ := b.String(i)
	return string(name)
}

// newField passes over a field that a learnt type lacks, if it shows no type either.
func (b *Binding) newField(n *node, k *key, keyAt, i int) (int, error) {
	end, err := b.Skip(i, n.depth+1)
	if err != nil {
		return end, err
	}
	needs := n.column.Needs.Source(b.nameAt(keyAt))
	if b.isBlank(i, needs) {
		if needs.All() && !k.warned && k != &n.keys.stranger {
			k.warned = true
			b.options.Warnings.blank(n, k.name)
		}
		return end, nil
	}
	// A survey passes over a malformed record, so that is bad and not new.
	if err := b.Check(); err != nil {
		return end, malformed{err}
	}
	return end, &converter.NewFieldError{}
}

// malformed is a fault of the whole record, and not of the field at which it was looked for.
type malformed struct{ error }

// isBlank reports whether what is needed of a value, whose syntax is valid, shows no type.
func (b *Binding) isBlank(i int, needs need.Fields) bool {
	opener := b.Text[i]
	if !needs.Closed() || opener != '{' && opener != '[' {
		_, blank := b.Blank(i)
		return blank
	}
	i, more := b.Open(i, jsonscan.Closer(opener))
	for more {
		inner := needs
		if opener == '{' {
			name, valueAt, err := b.Key(i)
			if err != nil {
				return false
			}
			i, inner = valueAt, needs.Source(string(name))
		}
		if inner.Any() && !b.isBlank(i, inner) {
			return false
		}
		i, _ = b.Skip(i, 0)
		i, more, _ = b.Next(i, jsonscan.Closer(opener))
	}
	return true
}

func (b *Binding) list(n *node, i int) (_ int, err error) {
	if n.depth >= typed.MaxDepth {
		return i, typed.ErrTooDeep
	}
	text, element := b.Text, n.children[0]
	i, more := b.Open(i, ']')
	for index := 0; more; index++ {
		if !b.budget.Spend(1, element.column) {
			return i, typed.ErrTooLarge
		}
		if i, err = b.value(element, i); err != nil {
			return i, typed.AtIndex(err, index)
		}
		if text[i] == ',' {
			i = jsonscan.Space(text, i+1)
		} else if text[i] == ']' {
			i, more = i+1, false
		} else if i, more, err = b.Next(i, ']'); err != nil {
			return i, err
		}
	}
	n.column.EndList()
	return i, nil
}

// entries is the row of a map that is being written.
type entries struct {
	node      *node
	firstHash int
	// lastAt is where each key last stands, in a record that repeats one.
	lastAt map[string]int
}

func (b *Binding) mapObject(n *node, i int) (_ int, err error) {
	if n.depth >= typed.MaxDepth {
		return i, typed.ErrTooDeep
	}
	row := b.beginEntries(n, i)
	i, more := b.Open(i, '}')
	for more {
		if i, err = b.entry(&row, i); err != nil {
			return i, err
		}
		if i, more, err = b.Next(i, '}'); err != nil {
			return i, err
		}
	}
	return i, b.endEntries(&row)
}

func (b *Binding) beginEntries(n *node, i int) entries {
	row := entries{node: n, firstHash: len(b.hashes)}
	if !b.repeats {
		return row
	}
	// Decoding will meet and report any error that stops this early.
	row.lastAt = map[string]int{}
	for i, more := b.Open(i, '}'); more; {
		name, valueAt, err := b.Key(i)
		if err != nil {
			break
		}
		row.lastAt[string(name)] = i
		if i, err = b.Skip(valueAt, n.depth+1); err != nil {
			break
		}
		i, more, _ = b.Next(i, '}')
	}
	return row
}

// entry decodes the member whose key is at keyAt.
func (b *Binding) entry(row *entries, keyAt int) (int, error) {
	keys, values := row.node.children[0], row.node.children[1]
	name, i, err := b.Key(keyAt)
	switch {
	case err != nil:
		return i, err
	case b.repeats && row.lastAt[string(name)] != keyAt:
		return b.Skip(i, values.depth)
	case !b.budget.Spend(1, values.column):
		return i, typed.ErrTooLarge
	}
	b.hashes = append(b.hashes, maphash.Bytes(hashSeed, name))
	if keys.kind == stringKind {
		keys.column.AppendBytes(name)
	} else {
		_, err = b.value(keys, keyAt)
	}
	if err == nil {
		i, err = b.value(values, i)
	}
	if err != nil {
		return i, typed.AtKey(err, b.nameAt(keyAt))
	}
	return i, nil
}

func (b *Binding) endEntries(row *entries) error {
	hashes := b.hashes[row.firstHash:]
	b.hashes = b.hashes[:row.firstHash]
	slices.Sort(hashes)
	if !b.repeats && len(slices.Compact(hashes)) < len(hashes) {
		return errRepeatedKey
	}
	if row.node.children[0].kind == stringKind {
		row.node.column.EndList()
	} else {
		row.node.column.EndMap() // one key has many spellings, such as "1" and "1.0"
	}
	return nil
}
