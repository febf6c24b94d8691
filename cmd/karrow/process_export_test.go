//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/internal/testkit/tests3"
)

// Each run is killed some moments after it has written, while it widens, retries, prunes or takes over.
func TestKilledExportsLeaveEachRecordOnce(t *testing.T) {
	tests3.Serve(t)
	for _, root := range []string{t.TempDir(), "s3://lake/killed"} {
		const rounds, perRound = 12, 30
		u, random := newTopic(t, 1), rand.New(rand.NewPCG(1, 2))
		open := func(name string) export.Store {
			store, err := cli.StoreAt("", root+"/"+name).Open(t.Context(), export.Route{})
			require.NoError(t, err)
			return store
		}
		flagsOf := func(round int) []string {
			flags := []string{"--value", "json", "--on-bad-record", "skip", "--rejected-to", root + "/rejected", "--keep-commits", "2"}
			switch round / 4 {
			case 0:
				return append(flags, "--to", root+"/old", "--partition-by", "value.shop", "--schema", "price INT, shop STRING")
			case 1:
				return append(flags, "--to", root+"/old", "--partition-by", "value.shop", "--retry-rejected")
			}
			return append(flags, "--to", root+"/new/{topic}", "--continue-from", root+"/old")
		}
		for round := range rounds {
			var values []string
			for i := range perRound {
				values = append(values, fmt.Sprintf(`{"price":%s,"shop":"s%d"}`, []string{"1", "2", "0.5"}[i%3], i%2))
			}
			u.ProduceValues(u.name, 0, values...)
			before := testexport.Names(t, open(""), "")
			c := newChild(t, u.args("export", append(flagsOf(round), "--follow", "--trigger", "1ms")...)...)
			c.start()
			for deadline := time.Now().Add(time.Minute); slices.Equal(before, testexport.Names(t, open(""), "")); {
				require.True(t, time.Now().Before(deadline), "the run wrote nothing")
			}
			kill := time.AfterFunc(time.Duration(random.IntN(40_000))*time.Microsecond, func() { _ = c.Process.Kill() })
			require.Equal(t, -1, c.wait().code, c.stderr.String())
			kill.Stop()
			if round%4 == 3 {
				last := karrow(t, u.args("export", flagsOf(round)...)...)
				require.Equal(t, exitDone, last.code, last.stderr)
			}
		}
		require.Equal(t, testexport.FirstOffsets(rounds*perRound), testexport.Places(testexport.Rows(t, open(""))))
		require.Empty(t, testexport.DeadLetters(t, open("")))
	}
}
