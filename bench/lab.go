package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/internal/testkit/realkafka"
)

// A lab is what the suites share: the settings and the cluster.
type lab struct {
	settings
	brokers []string
	kafka   *realkafka.Cluster // nil if the environment names the cluster
	admin   *kadm.Client       // nil until connect
	created []string           // topics to delete
	chart   chart
}

// connect starts or finds the cluster, unless an earlier suite has.
func (l *lab) connect(ctx context.Context) (err error) {
	if l.admin != nil {
		return nil
	}
	if brokers := os.Getenv(realkafka.BrokersEnv); brokers != "" {
		l.brokers = strings.Split(brokers, ",")
	} else {
		log.Printf("starting Apache Kafka %s", realkafka.Version())
		if l.kafka, err = realkafka.Start(ctx, realkafka.Config{HeapMiB: 1024}); err != nil {
			return err
		}
		l.brokers = l.kafka.Addrs()
	}
	l.admin, err = kadm.NewOptClient(kgo.SeedBrokers(l.brokers...))
	return err
}

func (l *lab) close() error {
	if l.admin != nil {
		l.admin.Close()
	}
	if l.kafka == nil {
		return nil
	}
	return l.kafka.Close()
}

func (l *lab) describe(chosen []suite) string {
	broker := "Apache Kafka " + realkafka.Version() + " on the same machine"
	if !slices.ContainsFunc(chosen, func(s suite) bool { return !s.brokerless }) {
		broker = "no broker"
	} else if os.Getenv(realkafka.BrokersEnv) != "" {
		broker = "the cluster in " + realkafka.BrokersEnv
	}
	return fmt.Sprintf("%s, %d cores, %s/%s, %s, %s; scale %g, %d rounds.",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), broker, l.scale, l.rounds)
}
