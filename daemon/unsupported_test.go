package daemon

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

func TestAnOldKernelRunsOnlyOneAccountsTemplates(t *testing.T) {
	config := configs.Defaults()
	config.Authors.Commands = new(true)
	config.Accounts = map[string]access.Allowance{"wrapped": {TaskAllowance: access.TaskAllowance{Wrapper: confine.Wrapper{"sudo"}}}}
	var rules access.RuleStore
	rules.Set(config.Rules)
	authors := []string{"ann"}
	c := &confiner{rules: &rules, machine: confine.Support{Landlock: 4, Seccomp: true}, authors: func() []string { return authors }}
	var log strings.Builder
	c.configure(config, slog.New(slog.NewTextHandler(&log, nil)))
	if said := log.String(); !strings.Contains(said, "WARN") || !strings.Contains(said, "Landlock is version 4") {
		t.Errorf("the log says %q", said)
	}

	check := func(account string, isOwnCommand, wantRuns bool) {
		t.Helper()
		job := model.Job{Owner: account, JobSpec: model.JobSpec{Command: []string{"true"}, OwnCommand: isOwnCommand}}
		_, err := c.forJob(job)()
		if wantRuns && err != nil || !wantRuns && !errors.Is(err, confine.ErrUnsupported) {
			t.Errorf("with the authors %q, %+v: got %v", authors, job, err)
		}
	}
	check("ann", false, true)
	check("ann", true, false)
	authors = append(authors, "bob")
	check("ann", false, false)
	check("bob", false, false)
	check("wrapped", true, true)
}
