package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
)

const (
	rivalsUsage   = "time only the rivals whose names match this regular expression"
	patienceUsage = "stop a rival at this multiple of Sluice's time"
)

// rcloneNoPassword is the empty password in the form that rclone insists on.
const rcloneNoPassword = "AAAAAAAAAAAAAAAAAAAAAA"

// A rival is a command that does the work, and what the report calls it.
type rival struct {
	name    string
	command []string
}

func installed(programs ...string) bool {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			return false
		}
	}
	return true
}

// describeFailure says why a rival has no time.
func describeFailure(err error, patience float64) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("stopped at %g times Sluice's", patience)
	}
	return err.Error()
}
