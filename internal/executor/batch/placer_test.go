package batch_test

import (
	"errors"
	"strings"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

func (r *fixture) placer() *batch.Placer {
	p, err := batch.NewPlacer(r.spec.Cluster, r.site().Dir, local.Options{Stdout: &r.stdout})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if err := p.Close(); err != nil || len(r.jobs()) > 0 {
			r.t.Errorf("got %v, and jobs %v are still queued", err, r.jobs())
		}
	})
	return p
}

func placing(r *fixture) {
	r.spec.Transfer = r.spec.On == model.HTCondor
	p := r.placer()
	host := map[model.Place]string{model.Slurm: "n1", model.HTCondor: "127-0-0-1"}[r.spec.On]
	script := `echo ${SLURM_CPUS_PER_TASK:-$OMP_NUM_THREADS}; echo no route >&2; exit 3`
	err := p.Run(r.t.Context(), gates.Node{Name: "site.1", Needs: gates.Needs{CPUs: 2, Memory: 1 << 27, Host: host},
		Ticket: []byte(script)})
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || r.stdout.String() != "2\n" {
		r.t.Errorf("got %v, with %q CPUs", err, &r.stdout)
	}
	for want, needs := range map[string]gates.Needs{"no machine has 99 CPUs": {CPUs: 99},
		`no machine called "telescope"`: {Host: "telescope"}} {
		if err := p.Run(r.t.Context(), gates.Node{Name: "big", Needs: needs}); !errors.Is(err, model.ErrInvalid) ||
			!strings.Contains(err.Error(), want) {
			r.t.Errorf("got %v, want %q", err, want)
		}
	}
}

func evictedNode(r *fixture) {
	p, ended := r.placer(), make(chan error)
	go func() {
		ended <- p.Run(r.t.Context(), gates.Node{Name: "site",
			Ticket: []byte("echo >>" + r.path("starts") + "; sleep 600")})
	}()
	r.awaitLines("starts", 1)
	r.cluster.Do(r.t, "evict", r.jobs()[0])
	if err := <-ended; err == nil || r.read("starts") != "\n" {
		r.t.Errorf("got %v after %d starts", err, len(r.read("starts")))
	}
}
