package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/records"
)

const pipeSize = 64 << 10

// A filter is a program such as awk, with lines on its standard input and output.
type filter struct {
	*process
	out     *gates.Output
	lines   []byte
	blocks  chan []byte // what it has printed; closed at the end of its output
	readErr error       // set before blocks is closed
	source  bool        // it has no inputs
	// stopped says that a source was cut off, so that how it exits does not matter.
	stopped bool
}

// NewFilter starts a program that reads and writes lines.
func NewFilter(ctx context.Context, c Command, env *gates.Env, source bool) (gates.Stage, error) {
	var variables []string
	for name, value := range env.Settings {
		variables = append(variables, name+"="+value)
	}
	p, err := start(ctx, c, variables...)
	if err != nil {
		return nil, err
	}
	f := &filter{process: p, out: env.Out(), blocks: make(chan []byte, 4), source: source}
	if source {
		_ = p.stdin.Close()
	}
	go func() {
		defer close(f.blocks)
		blocks := records.Blocks(p.stdout, 0, records.NewBuffer(pipeSize))
		for blocks.Scan() {
			f.blocks <- bytes.Clone(blocks.Bytes())
		}
		f.readErr = records.ScanError(blocks)
		if !errors.Is(f.readErr, io.EOF) {
			p.kill()
		}
	}()
	return f, nil
}

func (f *filter) Process(ctx context.Context, in gates.Batch) (err error) {
	if f.source {
		return f.produce(ctx)
	}
	if f.lines, err = appendLines(f.lines[:0], in); err != nil {
		return err
	}
	// The filter may print before it has read everything, so its output is taken while we write.
	written := make(chan error, 1)
	go func() {
		_, err := f.stdin.Write(f.lines)
		written <- err
	}()
	blocks := f.blocks
	for {
		select {
		case block, open := <-blocks:
			f.out.EmitLines(block)
			if !open {
				blocks = nil
			}
		case err := <-written:
			if err != nil {
				// A filter such as head may stop reading and still succeed.
				return f.Finish()
			}
			return nil
		}
	}
}

func (f *filter) produce(ctx context.Context) error {
	defer func() { f.stopped = ctx.Err() != nil }()
	select {
	case block, open := <-f.blocks:
		f.out.EmitLines(block)
		if !open {
			return io.EOF
		}
	case <-ctx.Done():
	}
	return nil
}

func (f *filter) Finish() error {
	if f.stopped {
		return nil
	}
	_ = f.stdin.Close()
	for block := range f.blocks {
		f.out.EmitLines(block)
	}
	<-f.exited
	if !errors.Is(f.readErr, io.EOF) {
		return f.readErr
	}
	if f.err != nil {
		return fmt.Errorf("a filter must exit with 0: %w", f.exitError())
	}
	return nil
}

func (f *filter) Close() error {
	err := f.process.Close()
	// Draining the channel lets the reading goroutine end.
	for range f.blocks {
	}
	return err
}
