package main

import (
	"os"
	"os/signal"
	"syscall"
)

// catchStopSignals delivers the signals that ask a run to stop, until stop is called.
// It calls onSignal as each arrives, even if whoever reads the channel is blocked.
func catchStopSignals(onSignal func()) (signals <-chan os.Signal, stop func()) {
	wanted := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	// Under nohup, a hang-up is to be ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		wanted = append(wanted, syscall.SIGHUP)
	}
	delivered := make(chan os.Signal, 4)
	noticed := make(chan os.Signal, 1)
	signal.Notify(delivered, wanted...)
	signal.Notify(noticed, wanted...)
	go func() {
		for range noticed {
			onSignal()
		}
	}()
	// A closed pipe then shows as an error from a write, and the run stops in good order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return delivered, func() {
		signal.Stop(delivered)
		signal.Stop(noticed)
		close(noticed)
	}
}
