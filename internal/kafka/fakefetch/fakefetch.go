// Package fakefetch works around a fault of the in-process broker kfake.
package fakefetch

import (
	"math"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Key is that of the requests to intercept.
const Key = int16(kmsg.Fetch)

// KeepAborted shares each fetch's size limit out among its partitions, once a transaction
// has been aborted. When the overall limit cuts a response short, kfake leaves out the
// aborted transactions, so that any client would deliver their records.
func KeepAborted(hasAborted *atomic.Bool) func(kmsg.Request) (kmsg.Response, error, bool) {
	return func(request kmsg.Request) (kmsg.Response, error, bool) {
		if hasAborted.Load() {
			limitByPartition(request.(*kmsg.FetchRequest))
		}
		return nil, nil, false
	}
}

func limitByPartition(fetch *kmsg.FetchRequest) {
	var count int32
	for _, topic := range fetch.Topics {
		count += int32(len(topic.Partitions))
	}
	for _, topic := range fetch.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.PartitionMaxBytes = min(p.PartitionMaxBytes, fetch.MaxBytes/count)
		}
	}
	fetch.MaxBytes = math.MaxInt32
}
