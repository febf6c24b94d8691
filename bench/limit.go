package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// limit is the least that any reader must do: fetch, check CRCs and decompress.
// It shares no code with karrow, looks at no record, is told where partitions
// end, and uses one goroutine and two buffers.
var limit = contestant{name: "the limit", countsOnly: true, run: readAtTheLimit}

// limitFetchBytes cost the least of the sizes from 256 KiB to 4 MiB.
const limitFetchBytes = 2 << 20

// Where a record batch's header keeps its fields.
const (
	batchLengthAt     = 8
	batchLengthEnd    = 12
	batchCRCAt        = 17
	batchAttributesAt = 21
	batchLastDeltaAt  = 23
	batchCountAt      = 57
	batchHeaderEnd    = 61

	codecMask = 7
	codecNone = 0
	codecZstd = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type limitReader struct {
	meter    *meter
	conns    map[string]net.Conn
	format   *kmsg.RequestFormatter
	zstd     *zstd.Decoder
	frame    []byte
	inflated []byte
}

func readAtTheLimit(ctx context.Context, j job, m *meter) (err error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer decoder.Close()
	r := &limitReader{
		meter:    m,
		conns:    map[string]net.Conn{},
		format:   kmsg.NewRequestFormatter(),
		zstd:     decoder,
		inflated: make([]byte, 0, 2*producerBatchBytes),
	}
	defer func() {
		for _, conn := range r.conns {
			err = errors.Join(err, conn.Close())
		}
	}()

	leaders, err := r.leaders(ctx, j.Brokers[0], j.Topic.Name)
	if err != nil {
		return err
	}
	for partition, leader := range leaders {
		if err := r.drain(ctx, leader, j.Topic, partition); err != nil {
			return err
		}
	}
	return nil
}

// leaders maps each partition to its leader's address.
func (r *limitReader) leaders(ctx context.Context, seed, topic string) (map[int32]string, error) {
	req := &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	resp := &kmsg.MetadataResponse{Version: req.Version}
	if err := r.exchange(ctx, seed, req, resp); err != nil {
		return nil, err
	}
	addresses := map[int32]string{}
	for _, b := range resp.Brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	leaders := map[int32]string{}
	for _, p := range resp.Topics[0].Partitions {
		leaders[p.Partition] = addresses[p.Leader]
	}
	return leaders, kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func (r *limitReader) drain(ctx context.Context, leader string, t topic, partition int32) error {
	wanted := []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}
	cursor := &wanted[0]
	cursor.Partition, cursor.PartitionMaxBytes = partition, limitFetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.IsolationLevel = 11, 1 // read_committed
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.Name, Partitions: wanted}}
	resp := &kmsg.FetchResponse{Version: req.Version}

	for cursor.FetchOffset < t.PerPartition {
		if err := r.exchange(ctx, leader, req, resp); err != nil {
			return err
		}
		if len(resp.Topics) == 0 {
			return fmt.Errorf("fetch answered with no topic and error code %d", resp.ErrorCode)
		}
		answer := &resp.Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return err
		}
		if err := r.discard(answer.RecordBatches, &cursor.FetchOffset); err != nil {
			return err
		}
	}
	return nil
}

// discard checks and decompresses each whole batch, and moves next past it.
func (r *limitReader) discard(batches []byte, next *int64) (err error) {
	wire := binary.BigEndian
	var rows int64
	for len(batches) >= batchHeaderEnd {
		size := batchLengthEnd + int(wire.Uint32(batches[batchLengthAt:]))
		if size > len(batches) {
			break
		}
		batch := batches[:size]
		batches = batches[size:]

		touch(batch)
		if crc32.Checksum(batch[batchAttributesAt:], castagnoli) != wire.Uint32(batch[batchCRCAt:]) {
			return fmt.Errorf("bad CRC at offset %d", *next)
		}
		switch codec := wire.Uint16(batch[batchAttributesAt:]) & codecMask; codec {
		case codecNone:
		case codecZstd:
			if r.inflated, err = r.zstd.DecodeAll(batch[batchHeaderEnd:], r.inflated[:0]); err != nil {
				return err
			}
		default:
			return fmt.Errorf("codec %d is not one that the benchmark writes", codec)
		}
		rows += int64(wire.Uint32(batch[batchCountAt:]))
		*next = int64(wire.Uint64(batch)) + int64(wire.Uint32(batch[batchLastDeltaAt:])) + 1
	}
	r.meter.count(rows)
	return nil
}

// touch brings data into the cache in order, which makes its CRC cheaper. Karrow does the same.
//
//go:noinline
func touch(data []byte) (sum byte) {
	const line = 64
	for ; len(data) >= 4*line; data = data[4*line:] {
		sum += data[0] + data[line] + data[2*line] + data[3*line]
	}
	return sum
}

// exchange sends a request of a version without tagged fields. The response
// points into r.frame until the next exchange.
func (r *limitReader) exchange(ctx context.Context, addr string, req kmsg.Request, resp kmsg.Response) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	conn := r.conns[addr]
	if conn == nil {
		if conn, err = r.meter.dial(ctx, "tcp", addr); err != nil {
			return err
		}
		r.conns[addr] = conn
	}
	r.frame = r.format.AppendRequest(r.frame[:0], req, 0)
	if _, err := conn.Write(r.frame); err != nil {
		return err
	}
	const sizeBytes, correlationIDBytes = 4, 4
	header := r.frame[:sizeBytes+correlationIDBytes]
	if _, err := io.ReadFull(conn, header); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header)) - correlationIDBytes
	r.frame = slices.Grow(r.frame[:0], size)[:size]
	if _, err := io.ReadFull(conn, r.frame); err != nil {
		return err
	}
	return resp.ReadFrom(r.frame)
}
