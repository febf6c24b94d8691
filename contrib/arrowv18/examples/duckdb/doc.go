// Command duckdb runs SQL over a range of a JSON topic, which is the table kafka.
// It needs a C compiler, and the build tag that turns on Arrow in DuckDB's driver.
//
//	go run -tags duckdb_arrow . -topic orders -since 1h 'SELECT count(*), max(timestamp) FROM kafka'
package main
