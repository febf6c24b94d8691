package export

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestOnlyGapsExcuseTheRestOfARange(t *testing.T) {
	r := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: "t"}, Until: 10}
	gap := func(partition int32, from, until int64) offsetrange.Gap {
		return offsetrange.Gap{TopicPartition: offsetrange.TopicPartition{Topic: "t", Partition: partition}, From: from, Until: until}
	}
	for _, gaps := range [][]offsetrange.Gap{{gap(0, 5, 10)}, {gap(0, 7, 12), gap(0, 3, 7)}, {gap(0, 5, offsetrange.Latest)}} {
		assert.NoError(t, checkLost(r, 5, gaps))
	}
	for _, gaps := range [][]offsetrange.Gap{nil, {gap(1, 5, 10)}, {gap(0, 6, 10)}, {gap(0, 5, 7), gap(0, 8, 10)}} {
		assert.ErrorContains(t, checkLost(r, 5, gaps), "no gap accounts")
	}
}

func TestWindowIsFinishedOnlyAtItsEnd(t *testing.T) {
	r := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: "t"}, Until: 10}
	for _, offset := range []int64{9, 11} {
		l := newLedger(Dir(t.TempDir()))
		_, err := l.begin(t.Context(), state{Plan: []offsetrange.Range{r}, Positions: offsetrange.Positions{r.TopicPartition: {Offset: offset}}}, nil)
		require.NoError(t, err)
		_, err = l.finish(t.Context())
		require.ErrorIs(t, err, ErrDamaged)
		assert.False(t, l.head.Complete)
	}
}

func TestConflicts(t *testing.T) {
	types := func(text string) converter.Types {
		dataType, err := ddl.Parse(text)
		require.NoError(t, err)
		return converter.Types{Value: dataType}
	}
	ours, theirs := offsetrange.TopicPartition{Topic: "t"}, offsetrange.TopicPartition{Topic: "t", Partition: 1}
	start, end := offsetrange.Position{Offset: 5, TopicID: offsetrange.TopicID{1}}, offsetrange.Position{Offset: 9, TopicID: offsetrange.TopicID{1}}
	c := change{
		writer: "w", ranges: advances(offsetrange.Positions{ours: start}, offsetrange.Positions{ours: end}),
		types: types("a INT, b ARRAY<STRUCT<x: INT>>"),
	}
	wider := types("b ARRAY<STRUCT<y: INT, x: INT>>, a INT")

	for name, test := range map[string]struct {
		edit func(*commit)
		want converter.Types // none for a conflict
	}{
		"nothing else":         {func(*commit) {}, c.types},
		"another partition":    {func(h *commit) { h.Positions[theirs] = end }, c.types},
		"another's revocation": {func(h *commit) { h.Revoked = []string{"v"} }, c.types},
		"our fields and more":  {func(h *commit) { h.Types = wider }, wider},
		"our partition":        {edit: func(h *commit) { h.Positions[ours] = end }},
		"our partition gone":   {edit: func(h *commit) { delete(h.Positions, ours) }},
		"another topic":        {edit: func(h *commit) { h.Positions[ours] = offsetrange.Position{Offset: 5, TopicID: offsetrange.TopicID{2}} }},
		"our revocation":       {edit: func(h *commit) { h.Revoked = []string{"v", "w"} }},
		"the end":              {edit: func(h *commit) { h.Complete = true }},
		"other fields":         {edit: func(h *commit) { h.Types = types("a INT, c INT") }},
		"another type":         {edit: func(h *commit) { h.Types = types("a INT, b ARRAY<STRUCT<x: STRING>>") }},
	} {
		head := commit{Number: 3, state: state{Positions: offsetrange.Positions{ours: start, theirs: start}, Types: types("a INT")}}
		test.edit(&head)
		if test.want.IsZero() {
			assert.ErrorIs(t, c.conflict(head), errOvertaken, name)
			continue
		}
		require.NoError(t, c.conflict(head), name)
		next := c.after(head, "0123456789")
		assert.EqualValues(t, 4, next.Number)
		assert.Equal(t, offsetrange.Positions{ours: end, theirs: head.Positions[theirs]}, next.Positions, name)
		assert.Equal(t, test.want, next.Types, name)
		assert.Empty(t, next.Revoked, name)
		assert.Equal(t, start, head.Positions[ours], "the head is unchanged")
	}
}
