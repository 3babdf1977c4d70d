package main

import (
	"errors"
	"fmt"
	"testing"
)

// withTestbed lends use the servers of package testbed, which last until it returns.
func withTestbed(use func(testing.TB)) error {
	testing.Init()
	t := &benchTB{}
	testing.Benchmark(func(b *testing.B) {
		t.TB = b
		use(t)
		b.SkipNow() // or it would be run again
	})
	if t.err == nil && t.Failed() {
		return errors.New("a server could not be set up")
	}
	return t.err
}

// A benchTB keeps the reason for a failure, which testing.Benchmark would discard.
type benchTB struct {
	testing.TB
	err error
}

func (t *benchTB) Fatal(args ...any)                { t.Fatalf("%s", fmt.Sprint(args...)) }
func (t *benchTB) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *benchTB) Fatalf(format string, args ...any) {
	t.err = fmt.Errorf(format, args...)
	t.FailNow()
}
