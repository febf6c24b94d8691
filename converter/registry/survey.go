package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/jsoninfer"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// A survey collects the writers that have a good record, and merges them at the
// end in the order of their IDs.
type survey struct {
	client *Client
	known  arrow.DataType

	mu      sync.Mutex
	writers map[*writer]*sighting
}

type sighting struct {
	// proven says that one of the writer's records is good. The survey's lock guards it.
	proven bool
	// undeclared finds the fields that a JSON Schema allows without naming them.
	undeclared *jsoninfer.Survey
}

func newSurvey(client *Client, known arrow.DataType) *survey {
	if t, ok := known.(*arrow.StructType); ok && t.NumFields() == 0 {
		known = nil // Schemas need no hint that fields are wanted.
	}
	return &survey{client: client, known: known, writers: map[*writer]*sighting{}}
}

func (s *survey) Observe(ctx context.Context, input converter.Input) error {
	router, headers := newRouter(s.client), headersOf(input)
	seen := map[*writer]sighting{}
	for row := range input.Data.Len() {
		if input.Data.IsNull(row) {
			continue
		}
		from, payload, err := router.find(ctx, &headers, row, input.Data.Value(row))
		if err != nil {
			if fatal := typed.AsFatal(err); fatal != nil {
				return fatal
			}
			continue
		}
		noted := seen[from]
		if !noted.proven {
			noted, err = s.note(ctx, from, payload)
			if err != nil {
				return err
			}
			seen[from] = noted
		}
		if noted.undeclared != nil {
			if err := noted.undeclared.ObserveRecord(payload); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// note records a writer, and returns what is now known of it.
func (s *survey) note(ctx context.Context, from *writer, payload []byte) (sighting, error) {
	declared, err := from.natural()
	if err != nil {
		return sighting{}, err
	}
	reject, err := from.check(ctx, payload)
	if err != nil {
		return sighting{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	noted := s.writers[from]
	if noted == nil {
		noted = new(sighting)
		if from.format == sr.TypeJSON {
			noted.undeclared = jsoninfer.NewSurvey(evolve.Merge(s.known, []arrow.Field{declared}, evolve.KeepOlder))
		}
		s.writers[from] = noted
	}
	noted.proven = noted.proven || reject == nil
	return *noted, nil
}

var remedies = map[sr.SchemaType]evolve.Remedy{sr.TypeAvro: evolve.Union, sr.TypeJSON: evolve.JSONText, sr.TypeProtobuf: evolve.KeepOlder}

func (s *survey) Type(ctx context.Context) (arrow.DataType, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writers := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.writers), (*writer).compare), func(w *writer) bool { return !s.writers[w].proven })
	if len(writers) == 0 {
		return s.known, nil
	}
	remedy := remedies[writers[0].format]
	fields := make([]arrow.Field, len(writers))
	for i, w := range writers {
		field, err := w.natural()
		if undeclared := s.writers[w].undeclared; undeclared != nil {
			field.Type, err = undeclared.Type(ctx)
		}
		if err != nil {
			return nil, err
		}
		fields[i] = field
		if w.format != writers[0].format {
			remedy = evolve.KeepOlder
		}
	}
	if remedy == evolve.JSONText {
		// An undeclared {} or [] shows no type, but conflicts with another version's number.
		roomy := evolve.Merge(nil, fields, remedy)
		for _, w := range writers {
			roomy = s.writers[w].undeclared.Admit(roomy)
		}
		fields = slices.Concat(fields, []arrow.Field{typed.Of(roomy)})
	}
	merged := evolve.Merge(s.known, fields, remedy)
	if _, err := typed.New(merged); err != nil {
		return nil, fmt.Errorf("the merger of %d schemas: %w; give a schema that picks the fields you need", len(writers), err)
	}
	return merged, nil
}
