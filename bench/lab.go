package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/internal/realkafka"
)

// A lab is what the suites share: the settings and the cluster.
type lab struct {
	settings
	brokers []string
	kafka   *realkafka.Cluster // nil if the environment names the cluster
	admin   *kadm.Client
	created []string // topics to delete
}

func openLab(ctx context.Context, s settings) (l *lab, err error) {
	l = &lab{settings: s}
	if brokers := os.Getenv(realkafka.BrokersEnv); brokers != "" {
		l.brokers = strings.Split(brokers, ",")
	} else {
		log.Printf("starting Apache Kafka %s", realkafka.Version())
		if l.kafka, err = realkafka.Start(ctx, realkafka.Config{HeapMiB: 1024}); err != nil {
			return nil, err
		}
		l.brokers = l.kafka.Addrs()
	}
	if l.admin, err = kadm.NewOptClient(kgo.SeedBrokers(l.brokers...)); err != nil {
		return nil, err // only a malformed address from the environment gets here
	}
	return l, nil
}

func (l *lab) close() error {
	l.admin.Close()
	if l.kafka == nil {
		return nil
	}
	return l.kafka.Close()
}

func (l *lab) describe() string {
	broker := "the cluster in " + realkafka.BrokersEnv
	if l.kafka != nil {
		broker = "Apache Kafka " + realkafka.Version() + " on the same machine"
	}
	return fmt.Sprintf("%s, %d cores, %s/%s, %s, %s; scale %g, %d rounds.",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), broker, l.scale, l.rounds)
}
