//go:build !assert

package recycle

func poison([]byte) {}
