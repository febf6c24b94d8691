package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/karrow-go/karrow/internal/testkit/tcpproxy"
)

var latencyContestants = []contestant{karrowReusing, karrowDefaults, franz, franzLargeFetches}

var latencySuite = suite{name: "latency", about: "A distant broker", contestants: latencyContestants, run: runLatency}

const addedRoundTrip = 20 * time.Millisecond

func runLatency(ctx context.Context, l *lab) error {
	t := l.scaled(topic{Name: "bench-latency", Partitions: 4, PerPartition: 250_000, ValueBytes: 100})
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	proxy := tcpproxy.New()
	defer proxy.Close()
	proxy.SetLatency(addedRoundTrip)
	proxies, err := l.proxyBrokers(ctx, proxy)
	if err != nil {
		return err
	}
	s, err := l.contest(ctx, job{Topic: t, Proxies: proxies}, l.rounds, latencyContestants)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%v added, %d records", addedRoundTrip, t.records())
	s.table(title, latencyContestants).print()

	fasterFranz := min(s[franz.name].Wall, s[franzLargeFetches.name].Wall)
	table{
		{karrowReusing.name, "wall time against the faster franz-go"},
		{title, atMost(ratio(s[karrowReusing.name].Wall, fasterFranz), 1)},
	}.print()
	return nil
}

// proxyBrokers maps every address of the cluster, seed or advertised, to the proxy's for it.
func (l *lab) proxyBrokers(ctx context.Context, proxy *tcpproxy.Proxy) (map[string]string, error) {
	advertised, err := l.admin.ListBrokers(ctx)
	if err != nil {
		return nil, err
	}
	addrs := append([]string(nil), l.brokers...)
	for _, b := range advertised {
		addrs = append(addrs, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	proxies := map[string]string{}
	for _, addr := range addrs {
		if proxies[addr], err = proxy.Addr(addr); err != nil {
			return nil, err
		}
	}
	return proxies, nil
}
