package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"time"
)

var versionsSuite = suite{name: "versions", about: "Avro in many versions of a schema", run: withExportRig(runVersions)}

const (
	versionedRecords = 1000
	versionsTarget   = 10
)

// serveVersions is a registry whose schema N has N fields.
func serveVersions() *httptest.Server {
	var fields []string
	answers := map[string][]byte{}
	for i := range versionedRecords {
		fields = append(fields, fmt.Sprintf(`{\"name\":\"field_%d\",\"type\":[\"null\",\"long\"],\"default\":null}`, i))
		answers[strconv.Itoa(i+1)] = fmt.Appendf(nil, `{"schema":"{\"type\":\"record\",\"name\":\"Event\",\"fields\":[%s]}"}`, strings.Join(fields, ","))
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "schema.json", time.Time{}, bytes.NewReader(answers[path.Base(r.URL.Path)]))
	}))
}

// versionedEncoder writes records that go through the versions in turn.
func versionedEncoder(oldest, newest int) func(*plainEvent) ([]byte, error) {
	count := 0
	return func(*plainEvent) ([]byte, error) {
		version := oldest + count*(newest-oldest+1)/versionedRecords
		count++
		return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(version)), strings.Repeat("\x02\x54", version)...), nil
	}
}

func runVersions(ctx context.Context, r *exportRig) error {
	server := serveVersions()
	defer server.Close()
	read := func(oldest, newest int) (time.Duration, error) {
		t := topic{
			Name: fmt.Sprintf("bench-versions-%d-%d", oldest, newest), Partitions: 1, PerPartition: versionedRecords,
			ValueBytes: 2 * versionedRecords, Events: fmt.Sprintf(versioned, oldest, newest),
		}
		err := r.fill(ctx, t)
		runs := make([]result, r.rounds)
		for i := 0; i < len(runs) && err == nil; i++ {
			runs[i], err = r.timeCommand(ctx, r.karrow, t, []string{"read", "--value", "registry", "--registry", server.URL, "--format", "arrow"}, 0)
		}
		return summarize(runs).CPU, err
	}
	report := table{{fmt.Sprint(versionedRecords, " records"), "CPU, ms", "in the newest version alone", "ratio"}}
	for _, newest := range []int{100, 500} {
		all, allErr := read(1, newest)
		one, err := read(newest, newest)
		if err := errors.Join(allErr, err); err != nil {
			return err
		}
		report.add(fmt.Sprint(newest, " versions"), millis(all), millis(one), atMost(ratio(all, one), versionsTarget))
	}
	report.print()
	return nil
}
