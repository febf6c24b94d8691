package main

import (
	"slices"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
)

type columnFlags struct {
	Columns []string `placeholder:"NAME" help:"Keep only these of key, value, topic, partition, offset, timestamp, timestampType and headers."`
	Headers bool     `help:"Add the headers column."`
	Key     string   `enum:"raw,string" default:"raw" help:"How to decode keys: raw or string."`
	Value   string   `enum:"raw,string" default:"raw" help:"How to decode values: raw (bytes; base64 in jsonl and csv) or string (UTF-8 text)."`
}

func (f *columnFlags) apply(query *batch.Query) error {
	convert := &query.Convert
	convert.Columns = withoutBlanks(f.Columns)
	convert.Headers = convert.Headers || f.Headers || slices.Contains(convert.Columns, "headers")
	convert.Key, convert.Value = decoder(f.Key), decoder(f.Value)
	_, err := converter.New(*convert) // A misspelt column should not have to wait for a connection.
	return err
}

func decoder(name string) converter.Decoder {
	if name == "string" {
		return converter.String()
	}
	return nil
}
