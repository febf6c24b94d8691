package prismtest

import (
	"context"
	"flag"
	"math"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/harness"
	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Prism starts a worker process with these two flags.
var (
	workerID       = flag.String("id", "", "the worker's ID, given by Prism")
	workerEndpoint = flag.String("provision_endpoint", "", "Prism's address, which makes this process a worker")
)

// work is Beam's worker, without the container that usually starts it.
func work() error {
	grpcx.Dial = dialWithoutMetrics
	ctx := grpcx.WriteWorkerID(context.Background(), strings.Trim(*workerID, "'"))
	return harness.MainWithOptions(ctx, *workerEndpoint, *workerEndpoint, harness.Options{})
}

// Each Go worker numbers its own metrics, while Prism keeps one table of those
// numbers for a job, and panics when two workers' differ.
func dialWithoutMetrics(_ context.Context, endpoint string, _ time.Duration) (*grpc.ClientConn, error) {
	return grpc.NewClient(endpoint,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStreamInterceptor(func(
			ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
		) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, options...)
			return withoutMetrics{stream}, err
		}))
}

type withoutMetrics struct{ grpc.ClientStream }

func (s withoutMetrics) SendMsg(message any) error {
	if response, ok := message.(*fnpb.InstructionResponse); ok {
		clear(response.GetProcessBundle().GetMonitoringData())
		clear(response.GetProcessBundleProgress().GetMonitoringData())
	}
	return s.ClientStream.SendMsg(message)
}
