//go:build !duckdb_arrow

package main

import "log"

func main() { log.Fatal("DuckDB's driver takes Arrow only when built with -tags duckdb_arrow") }
