package main

import (
	"context"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/model"
)

func newBridgeCommand() *cobra.Command {
	var daemon connection
	cmd := &cobra.Command{
		Use:       "bridge loop|daemon",
		Short:     "Serve the Python package, over the socket on standard input",
		Hidden:    true,
		ValidArgs: []string{"loop", "daemon"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			socket, err := takeStdinSocket()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			// A second signal ends the process at once.
			context.AfterFunc(ctx, stop)
			if args[0] == "loop" {
				bridge.ServeLoop(ctx, socket, daemon.directory())
			} else {
				bridge.ServeDaemon(ctx, socket, daemon.open)
			}
			return nil
		},
	}
	daemon.addFlags(cmd)
	return cmd
}

// takeStdinSocket leaves /dev/null as standard input, so that closing the socket is seen at its other end.
func takeStdinSocket() (*net.UnixConn, error) {
	conn, _ := net.FileConn(os.Stdin)
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, model.Invalidf("this command is for the Python package, which gives it a socket as standard input")
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return socket, unix.Dup2(int(null.Fd()), unix.Stdin)
}
