package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/pipeline/drift"
)

const readersAdvice = ". Files from now on have the new type, so read all with union_by_name=true in DuckDB, " +
	`unify_schemas(promote_options="permissive") in pyarrow, concat(how="diagonal_relaxed") in polars, ` +
	"and in Spark old and new files apart, joined by unionByName"

// withDeclared puts the types of the decoders that know theirs in the place of learnt ones.
func withDeclared(learnt converter.Types, options converter.Options) converter.Types {
	if _, learns := options.Key.(converter.Learner); options.Key != nil && !learns {
		learnt.Key = options.Key.Type()
	}
	if _, learns := options.Value.(converter.Learner); options.Value != nil && !learns {
		learnt.Value = options.Value.Type()
	}
	return learnt
}

func (r *run) widens(stored lake.State) bool {
	policy := r.query.Convert.OnTypeChange
	return policy == converter.Widen || policy == 0 && stored.Widens
}

// checkTypes refuses a schema or a hint whose files would not make one table with the stored ones.
func (r *run) checkTypes(stored lake.State) error {
	declared := drift.Of(withDeclared(stored.Types, r.query.Convert), stored.Types)
	hinted := drift.Of(converter.Types{Value: r.query.Convert.Hint}, stored.Types)
	isWindow := stored.Job.Bounded()
	if refused := declared.Refusal(r.widens(stored) && !stored.Complete); refused != nil {
		refused.Widens = refused.Widens && !stored.Complete
		return r.refusal(stored, fmt.Errorf("in this run's schema, %w", refused))
	}
	if refused := hinted.Refusal(r.widens(stored) && !isWindow); refused != nil {
		refused.Widens = refused.Widens && !isWindow
		return r.refusal(stored, fmt.Errorf("in this run's hint, %w", refused))
	}
	switch added := slices.Concat(declared.Added, hinted.Added); {
	case isWindow && len(declared.Dropped) > 0:
		return r.refusal(stored, fmt.Errorf("in this run's schema, %s is missing", declared.Dropped[0]))
	case isWindow && len(added) > 0:
		return r.refusal(stored, fmt.Errorf("in the schema that the window was begun with, %s is missing", added[0]))
	case len(declared.Dropped) > 0:
		r.notice(fmt.Sprintf("this run's schema lacks %.200s, which earlier files have", strings.Join(declared.Dropped, ", ")))
	}
	return nil
}

// followDrift takes types that files are about to have. Only a conflict stops a run that
// is under way: one that has merely fallen behind may go on, as in a rolling upgrade.
func (r *run) followDrift(ours, before converter.Types) error {
	d := drift.Of(ours, before)
	if d.Conflict != nil {
		return r.refusal(r.admitted, fmt.Errorf("in this run's schema, %w", d.Conflict))
	}
	advice := readersAdvice
	if _, isTable := r.destination.(lake.Table); isTable {
		advice = ""
	}
	for _, change := range d.Widened {
		r.notice(fmt.Sprintf("%s has widened from %s to %s%s", change.Path, change.Stored, change.Wanted, advice))
	}
	return nil
}
