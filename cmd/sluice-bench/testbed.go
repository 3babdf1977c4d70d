package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

// withTestbed runs an experiment with the testing.TB that package testbed needs. Its servers last until it returns.
func withTestbed(ctx context.Context, experiment func(context.Context, testing.TB)) error {
	testing.Init()
	t := &benchTB{}
	testing.Benchmark(func(b *testing.B) {
		t.TB = b
		experiment(ctx, t)
		b.SkipNow() // Otherwise it would be run again.
	})
	if t.err == nil && t.Failed() {
		return errors.New("a server could not be set up")
	}
	return t.err
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Fatal(err)
	}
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
