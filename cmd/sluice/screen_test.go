package main

import (
	"os"
	"strings"
	"testing"

	"github.com/vbauerster/mpb/v8"
)

func TestOutputAboveTheBarEndsItsLine(t *testing.T) {
	var terminal transcript
	s := &screen{bars: mpb.New(mpb.WithOutput(&terminal), mpb.WithAutoRefresh())}
	bar := s.bars.AddBar(0)
	for _, text := range []string{"whole\n", "unended"} {
		if n, err := (aboveBars{s, os.Stdout}).Write([]byte(text)); n != len(text) || err != nil {
			t.Errorf("writing %q gives %d, %v", text, n, err)
		}
	}
	bar.Abort(true)
	if s.bars.Wait(); !strings.Contains(terminal.String(), "whole\n") || !strings.Contains(terminal.String(), "unended\n") {
		t.Errorf("the terminal has %q", &terminal)
	}
}
