//go:build !linux || !(amd64 || arm64)

package confine

// Probe finds nothing, since tasks are confined only on Linux, on amd64 and arm64.
func Probe() Support { return Support{} }

// startRestricted is reached only under a policy of best effort.
func (s *Sandbox) startRestricted(t *Task, _ Command, fork func() (int, error)) (err error) {
	t.Pid, err = fork()
	return err
}
