package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/karrowtest"
)

const asProgram = "ENDPOINT_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func idsIn(body io.Reader) (ids []int64, _ error) {
	stream, err := ipc.NewReader(body)
	if err != nil {
		return nil, err
	}
	defer stream.Release()
	for stream.Next() {
		more, err := converter.Column[int64](stream.Record(), "id")
		if err != nil {
			return nil, err
		}
		ids = append(ids, more...)
	}
	return ids, stream.Err()
}

func TestRequestsChooseTheirRows(t *testing.T) {
	kafka := karrowtest.New(t)
	kafka.CreateTopic("orders", 1)
	for id := range 4 {
		kafka.Produce("orders", karrowtest.Record{Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: time.Date(2024, 1, 1+id, 0, 0, 0, 0, time.UTC)})
	}
	handler := routes(kafka.Source())
	get := func(path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/topics/"+path, nil))
		return response
	}

	for path, want := range map[string][]int64{
		"orders": {0, 1, 2, 3}, "orders?last=1": {3}, "orders?where=id<2": {0, 1},
		"orders?from=2024-01-02T00:00:00Z&until=2024-01-04T00:00:00Z": {1, 2},
	} {
		ids, err := idsIn(get(path).Body)
		require.NoError(t, err, path)
		assert.Equal(t, want, ids, path)
	}
	assert.Equal(t, http.StatusNotFound, get("nothing").Code)
	assert.Equal(t, http.StatusBadRequest, get("orders?from=yesterday").Code)
	assert.Equal(t, http.StatusBadRequest, get("orders?where=id<").Code)

	kafka.Produce("orders", karrowtest.Values(0, `{"id":`)...)
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { get("orders") })
}

func TestAKilledServersResponseDoesNotPassForWhole(t *testing.T) {
	kafka, topic := karrowtest.Listen(t), "endpoint-"+rand.Text()
	if brokers := os.Getenv("KARROW_TEST_BROKERS"); brokers != "" {
		kafka = karrowtest.Connect(t, strings.Split(brokers, ",")...)
	}
	kafka.CreateTopic(topic, 1)
	var want []int64
	var values []string
	for id := range int64(3000) { // more than sockets buffer
		want, values = append(want, id), append(values, fmt.Sprintf(`{"id":%d,"text":"%10000d"}`, id, id))
	}
	kafka.Produce(topic, karrowtest.Values(0, values...)...)
	startAndGet := func() (*os.Process, io.Reader) {
		server := exec.CommandContext(t.Context(), os.Args[0], kafka.Config().Brokers[0], "127.0.0.1:0")
		server.Env = append(os.Environ(), asProgram+"=1")
		output, err := server.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // The context's end has killed it.
		url, err := bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)
		response, err := http.Get(strings.TrimSpace(url) + "/topics/" + topic)
		require.NoError(t, err)
		t.Cleanup(func() { response.Body.Close() })
		return server.Process, response.Body
	}

	server, body := startAndGet()
	require.NoError(t, server.Kill())
	_, err := idsIn(body)
	assert.Error(t, err)

	server, body = startAndGet()
	require.NoError(t, server.Signal(os.Interrupt))
	ids, err := idsIn(body)
	require.NoError(t, err)
	assert.Equal(t, want, ids)
}
