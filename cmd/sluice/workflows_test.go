package main

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// installWorkflowTools gives the user the page's two programs. Each waits until the
// other has begun, so the workflow ends only if its rules run side by side.
func (u *user) installWorkflowTools() {
	u.program("count", `echo >>counted; until [ -e reduced ]; do sleep 0.01; done; cat "$1"`)
	u.program("reduce", `echo >>reduced; until [ -e counted ]; do sleep 0.01; done; cat "$1" >"$2"`)
}

func (u *user) wantWorkflowResults() {
	u.t.Helper()
	u.wantFiles("counts.txt", map[string]string{"counts.txt": "survey/a.fits\nsurvey/b.fits\n"})
	u.wantFiles("tables/*.csv", map[string]string{"tables/a.csv": "survey/a.fits\n", "tables/b.csv": "survey/b.fits\n"})
}

func (u *user) wantWorkflowAttempts(counted, reduced int) {
	u.t.Helper()
	if got := [2]int{len(u.read("counted")), len(u.read("reduced"))}; got != [2]int{counted, reduced} {
		u.t.Errorf("the two programs have run %d times, want %d and %d", got, counted, reduced)
	}
}

func TestTheWorkflowsPage(t *testing.T) {
	t.Parallel()
	survey := func(t *testing.T) string { return newArchive(t, "survey/a.fits", "survey/b.fits").URL }
	testExamples(t, "docs/workflows.md", exampleTests{
		"make": func(t *testing.T, u *user, examples []example) {
			testbed.Program(t, "make")
			u.installWorkflowTools()
			u.write("Makefile", examples[0].at(survey(t)).text)
			u.follow(examples[1]).wait(0)
			u.wantWorkflowResults()

			if err := os.Remove(u.path("tables/b.csv")); err != nil {
				t.Fatal(err)
			}
			u.follow(examples[1].with("make", "make -B")).wait(0)
			u.wantWorkflowResults()
			u.wantWorkflowAttempts(2, 3)
		},
		"Snakemake": func(t *testing.T, u *user, examples []example) {
			testbed.Slow(t)
			testbed.Program(t, "snakemake")
			u.installWorkflowTools()
			u.write("Snakefile", examples[0].at(survey(t)).text)
			u.follow(examples[1]).wait(0)
			u.wantWorkflowResults()

			u.follow(examples[1].with("snakemake", "snakemake --forceall")).wait(0)
			u.wantWorkflowResults()
			u.wantWorkflowAttempts(2, 4)
		},
		"When a script changes": func(t *testing.T, u *user, examples []example) {
			testbed.Program(t, "make")
			u.write("Makefile", examples[0].at(survey(t)).text)
			for _, version := range []string{"old", "new"} {
				u.write("total.sh", "echo "+version)
				u.follow(example{t: t, text: "make -W total.sh"}).wait(0)
				u.wantFiles("totals.txt", map[string]string{"totals.txt": version + "\n" + version + "\n"})
			}
		},
	})
}
