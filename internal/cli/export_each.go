package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
)

// exportEach tells of a route's failure when it happens, as the others may go on for ever.
func (c *ExportJob) exportEach(ctx context.Context, proc *Process, source *batch.Source, query batch.Query, options export.Options, stores exportStores) error {
	var mu sync.Mutex
	failed := map[export.Route]error{}
	routes := export.Routes{ByTopic: stores.to.has(topicWord), ByRecordType: stores.to.has(recordTypeWord)}
	newReport := func(route export.Route) *exportReport {
		report := c.newReport(proc, stores, route)
		report.label = route.String() + ": "
		return report
	}
	started := newReport(export.Route{}).started
	routes.Open = func(ctx context.Context, route export.Route, query *batch.Query, options *export.Options) (export.Store, error) {
		newReport(route).watch(query, options)
		return stores.open(ctx, route, options)
	}
	routes.OnFailure = func(failure *export.RouteError) {
		_, advice := classify(failure)
		proc.Tellf("%v%s", withSuggestion(ctx, source, failure), advice)
		mu.Lock()
		defer mu.Unlock()
		failed[failure.Route] = failure
	}
	summaries, err := export.RunEach(ctx, source, query, routes, options)

	var names []string
	var causes []error
	for _, route := range slices.SortedFunc(maps.Keys(summaries), compareRoutes) {
		report := newReport(route)
		report.started = started
		report.end(summaries[route], cmp.Or(failed[route], ctx.Err()))
		if failed[route] != nil {
			names, causes = append(names, route.String()), append(causes, failed[route])
		}
	}
	if len(summaries) == 0 && err == nil && c.Export.Group == nil {
		proc.Warnf("%s", noMatchNote)
	}
	if len(causes) == 0 {
		return err
	}
	for _, other := range err.(interface{ Unwrap() []error }).Unwrap() {
		if _, isTold := errors.AsType[*export.RouteError](other); !isTold {
			proc.Tellf("%v", other)
		}
	}
	return toldError{fmt.Sprintf("%d of %d destinations did not finish: %.300s", len(names), len(summaries), strings.Join(names, "; ")), causes[0]}
}

func compareRoutes(a, b export.Route) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.RecordType, b.RecordType))
}
