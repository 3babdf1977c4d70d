package main

import (
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
)

func TestGetAndOutputs(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "outputs: $HERE/outputs\ntemplates:\n  copy: {command: [cat], stdout: \"{path}\"}\n")
	s.run(0, "submit", "--name", "j", "--template", "copy", "--wait", apitest.Source(t, 3, 4))
	s.run(0, "outputs", "j").shows("4 B  00", "4 B  02")
	s.run(2, "outputs", "j", "00")
	s.run(2, "outputs", "j", "--delete", "").says("PATH is empty")
	s.run(0, "outputs", "j", "--delete", "00")
	s.run(0, "get", "j").shows("2 files of 8 B in j; fetched 8 B")
	s.run(0, "get", "j", "--delete", "--json").shows(`"fetched":0`)
	if got := s.read("j/02"); got != "0202" {
		t.Errorf("got %q", got)
	}
	s.run(0, "get", "j", "elsewhere").shows("0 files")
	s.run(2, "get", "typo").says("typo")
}
