package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/karrow-go/karrow/internal/testkit/pyenv"
)

var (
	//go:embed json/peers.py
	jsonPeersScript string
	//go:embed json/ondemand.cpp
	simdjsonSource string
)

// jsonPeers is a Python process that decodes a corpus whenever it is asked to.
type jsonPeers struct {
	dir      string
	process  *exec.Cmd
	requests io.WriteCloser
	results  *json.Decoder
}

func startJSONPeers(ctx context.Context, c *corpus) (*jsonPeers, error) {
	dir, err := os.MkdirTemp("", "karrow-bench-")
	if err != nil {
		return nil, err
	}
	p := &jsonPeers{dir: dir}
	if err := p.start(ctx, c); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func (p *jsonPeers) start(ctx context.Context, c *corpus) error {
	python, err := pyenv.Python(ctx)
	if err != nil {
		return err
	}
	lines := make([]byte, 0, c.bytes)
	for _, batch := range c.batches {
		lines = append(lines, batch.ValueBytes()...)
	}
	var schema bytes.Buffer
	fields, _ := c.want.DataType().(*arrow.StructType)
	err = errors.Join(
		ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(fields.Fields(), nil))).Close(),
		os.WriteFile(filepath.Join(p.dir, "schema.arrows"), schema.Bytes(), 0o600),
		os.WriteFile(filepath.Join(p.dir, "records.jsonl"), lines, 0o600),
		buildSimdjsonPeer(ctx, filepath.Join(p.dir, "ondemand.so")))
	if err != nil {
		return err
	}
	p.process = exec.CommandContext(ctx, python, "-c", jsonPeersScript, p.dir)
	p.process.Stderr = os.Stderr
	if p.requests, err = p.process.StdinPipe(); err != nil {
		return err
	}
	results, err := p.process.StdoutPipe()
	if err != nil {
		return err
	}
	p.results = json.NewDecoder(results)
	return p.process.Start()
}

func buildSimdjsonPeer(ctx context.Context, library string) error {
	cmd := exec.CommandContext(ctx, "c++", "-x", "c++", "-std=c++17", "-O3", "-DNDEBUG", "-march=native", "-shared", "-fPIC", "-o", library, "-", "-lsimdjson")
	cmd.Stdin = strings.NewReader(simdjsonSource)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the simdjson peer, which needs g++ and libsimdjson-dev: %w\n%s", err, output)
	}
	return nil
}

func (p *jsonPeers) stop() error {
	return errors.Join(p.requests.Close(), p.process.Wait(), os.RemoveAll(p.dir))
}

func (p *jsonPeers) racer(name string) racer {
	decodeAll := func(_ context.Context, take func(arrow.Array)) error {
		output := filepath.Join(p.dir, "decoded.arrows")
		if _, err := p.ask(name, output); err != nil {
			return err
		}
		return readColumns(output, take)
	}
	return racer{name, decodeAll, func(context.Context) (result, error) { return p.ask(name, "") }}
}

// ask has a peer decode the whole corpus, and write its columns to output unless that is empty.
func (p *jsonPeers) ask(peer, output string) (r result, err error) {
	if err := json.NewEncoder(p.requests).Encode(struct{ Peer, Output string }{peer, output}); err != nil {
		return r, err
	}
	if err := p.results.Decode(&r); err != nil {
		return r, fmt.Errorf("no answer from Python: %w", err)
	}
	return r, nil
}

// readColumns lends take each batch of an Arrow stream, as a struct column.
func readColumns(path string, take func(arrow.Array)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := ipc.NewReader(file)
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		take(array.RecordToStructArray(reader.Record()))
	}
	return reader.Err()
}
