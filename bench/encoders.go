package main

import (
	"fmt"
	"math/rand/v2"
)

// The kinds of value besides "json" and "avro", which are the events.
const (
	oneWide   = "one of 4,900 fields, then only an ID"
	sparse    = "20 of 900 fields"
	versioned = "Avro in versions %d to %d"
)

// encoderOf gives nil for a topic of plain values.
func encoderOf(events string) func(*plainEvent) ([]byte, error) {
	random, count := rand.New(rand.NewPCG(5, 6)), 0
	members := func(names []int, value string) string {
		var text []byte
		for _, name := range names {
			text = fmt.Appendf(text, `,"field_%d":%s`, name, value)
		}
		return "{" + string(text[1:]) + "}"
	}
	var oldest, newest int
	if _, err := fmt.Sscanf(events, versioned, &oldest, &newest); err == nil {
		return versionedEncoder(oldest, newest)
	}
	switch events {
	case "json":
		return jsonEncoder(false)
	case "avro":
		return avroEncoder[plainEvent](plainAvro, avroFraming)
	case sparse:
		return func(e *plainEvent) ([]byte, error) {
			return []byte(members(random.Perm(900)[:20], fmt.Sprint(e.User.ID))), nil
		}
	case oneWide:
		return func(*plainEvent) ([]byte, error) {
			count++
			if count == 1 {
				return []byte(members(random.Perm(49), members(random.Perm(100), "1"))), nil
			}
			return fmt.Appendf(nil, `{"id":%d}`, count), nil
		}
	}
	return nil
}
