// Package soak is the long test of the commands on three real brokers. Run it with make soak.
package soak
