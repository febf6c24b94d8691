package kclient_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMistakesInTheSettingsAreRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	brokers := []string{"127.0.0.1:9092"}
	for cause, config := range map[string]cluster.Config{
		"no broker":       {},
		`"" is not`:       {Brokers: []string{""}},
		"localhost:http":  {Brokers: []string{"localhost:http"}},
		"localhost:99999": {Brokers: []string{"localhost:99999"}},
		"a:1,b:2":         {Brokers: []string{"a:1,b:2"}},
		"client ID":       {Brokers: brokers, ClientID: "my\napp"},
		"isolation":       {Brokers: brokers, Isolation: 7},
		"negative":        {Brokers: brokers, RequestTimeout: -1},
	} {
		_, err := kclient.Open(config)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestAddressesAreAcceptedAsKafkasClientsWriteThem(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"localhost":               "localhost:9092",
		" localhost:19092 ":       "localhost:19092", //nolint:gocritic // the blanks are what is tested
		"PLAINTEXT://127.0.0.1:1": "127.0.0.1:1",
		"[::1]":                   "[::1]:9092",
		"[::1]:1":                 "[::1]:1",
	} {
		dial := func(_ context.Context, _, address string) (net.Conn, error) {
			assert.Equal(t, want, address)
			return nil, errors.New("not dialled")
		}
		assert.ErrorContains(t, ping(t, open(t, cluster.Config{Brokers: []string{typed}, Dial: dial})), "not dialled")
	}
}
