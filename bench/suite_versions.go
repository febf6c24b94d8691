package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/registry"
)

var versionsSuite = suite{name: "versions", about: "Avro in many versions of a schema", run: runVersions, brokerless: true}

const (
	versionedRecords = 1000
	versionsTarget   = 10
)

// serveVersions is a registry whose schema N has N fields.
func serveVersions() *httptest.Server {
	var fields []string
	for i := range versionedRecords {
		fields = append(fields, fmt.Sprintf(`{\"name\":\"field_%d\",\"type\":[\"null\",\"long\"],\"default\":null}`, i))
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(path.Base(r.URL.Path))
		fmt.Fprintf(w, `{"schema":"{\"type\":\"record\",\"name\":\"Event\",\"fields\":[%s]}"}`, strings.Join(fields[:id], ","))
	}))
}

func runVersions(ctx context.Context, l *lab) error {
	server := serveVersions()
	defer server.Close()
	report := table{{fmt.Sprint(versionedRecords, " records"), "CPU, ms", "in the newest version alone", "ratio"}}
	for _, newest := range []int{100, 500, 1000} {
		var mixed, alone []result
		for range l.rounds {
			all, err := readVersions(ctx, server.URL, 1, newest)
			if err != nil {
				return err
			}
			one, err := readVersions(ctx, server.URL, newest, newest)
			if err != nil {
				return err
			}
			mixed, alone = append(mixed, all), append(alone, one)
		}
		all, one := summarize(mixed).CPU, summarize(alone).CPU
		report.add(fmt.Sprint(newest, " versions"), millis(all), millis(one), atMost(ratio(all, one), versionsTarget))
	}
	report.print()
	return nil
}

// readVersions times a new client, from fetching the schemas to the decoded column.
func readVersions(ctx context.Context, url string, oldest, newest int) (result, error) {
	records := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for i := range versionedRecords {
		version := oldest + i*(newest-oldest+1)/versionedRecords
		records.Append(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(version)), strings.Repeat("\x02\x54", version)...))
	}
	input := converter.Input{Data: records.NewBinaryArray()}
	return timed(versionedRecords, func() error {
		client, err := registry.New(registry.Config{URL: url})
		if err != nil {
			return err
		}
		learner := client.Decoder()
		survey := learner.Survey(nil)
		if err := survey.Observe(ctx, input); err != nil {
			return err
		}
		learnt, err := survey.Type(ctx)
		if err != nil {
			return err
		}
		decoder, err := learner.WithType(learnt)
		if err != nil {
			return err
		}
		_, rejects, err := decoder.Decode(ctx, input)
		if len(rejects) > 0 {
			return rejects[0].Err
		}
		return err
	})
}
