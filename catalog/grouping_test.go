package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestGroupBy(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("sample,fastq_1,fastq_2,lane",
		"A,L2_1.fq,L2_2.fq,2", "B,b.fq,,1", "A,L1_1.fq,L1_2.fq,1", ",x.fq,,1")
	s.dataset.Base = "http://h/"
	s.job.GroupBy, s.job.Command = "Sample", []string{"merge", "{sample}", "{fastq_1}", "{fastq_2}"}
	tasks := s.plan().wantPending("L2_1.fq+L2_2.fq+L1_1.fq+L1_2.fq", "b.fq").wantFailed(`line 5: "x.fq" has no Sample`).pending()
	columns := each(tasks[0].Operands(), func(o model.Operand) string { return o.Column })
	if strings.Join(columns, " ") != "fastq_1 fastq_2 fastq_1 fastq_2" || tasks[0].Key != "A" {
		t.Errorf("the first task has the key %q and files from the columns %q", tasks[0].Key, columns)
	}
	s.job.Command = []string{"merge", "{lane}", "{}"}
	s.plan().wantPending("b.fq").wantFailed("line 5", `group "A": the command uses {lane}, and the rows of this task differ`)
	s.job.GroupBy = "patient"
	s.refusesField("group_by")
}

func TestWindows(t *testing.T) {
	t.Parallel()
	for window, want := range map[string][]string{
		"3":   {"1+2+3", "2+3+4", "3+4+5", "4+5+6"},
		"2:2": {"1+2", "3+4", "5+6"},
		"3:2": {"1+2+3", "3+4+5", "5+6"},
		"4:4": {"1+2+3+4", "5+6"},
		"2:4": {"1+2", "5+6"},
		"1:4": {"1", "5"},
		"3:5": {"1+2+3", "6"},
	} {
		s := newSite(t).names("1", "2", "2", "3", "4", "5", "6")
		s.job.Window = window
		s.plan().wantPending(want...)
	}

	s := newSite(t).list("url,size", "http://h/1,", "http://h/2,", "http://h/3,x", "http://h/4,", "http://h/5,")
	s.job.Window = "2"
	s.plan().wantPending("1+2", "4+5").wantFailed("line 4: size")
	s.job.Window = "9"
	s.plan().wantPending().wantFailed("line 4: size", "fill no `window` of 9")
}

func TestAWindowGoesByNameInADirectoryAndCarriesOnAsItGrows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, name := range []string{"d10", "d9", "a/d1", "d11", "d8"} {
		s.write(name, "x")
	}
	s.job.Window, s.job.Command, s.job.Stdout = "3", []string{"mean", "{3}"}, "/out/{1/}"
	s.end("", s.sources(s.dir).plan().wantPending("a/d1+d8+d9", "d8+d9+d10", "d9+d10+d11").pending()...)
	s.write("d12", "x")
	s.write("d8", "changed")
	s.plan().wantPending("a/d1+d8+d9", "d8+d9+d10", "d10+d11+d12")
}

// However files change, come and go between runs, the outputs of batches have each listed file once, as it is now.
func TestEachFileIsInOneBatchsOutput(t *testing.T) {
	t.Parallel()
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 4))
		s := newSite(t)
		s.job.Batch = 7
		sizes := map[string]int{}
		outputs := map[int64][]string{} // by the task's number, as with out/{#}
		for run := range 5 {
			for range 30 {
				sizes[fmt.Sprint("f", random.IntN(40*(run+1)))]++
			}
			rows := each(slices.Sorted(maps.Keys(sizes)), func(name string) string { return fmt.Sprintf("http://h/%s.x,%d", name, sizes[name]) })
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			s.restart(nil)
			for _, task := range s.list(append([]string{"url,size"}, rows...)...).plan().pending() {
				if run == 4 || random.IntN(3) > 0 {
					outputs[task.Number] = each(task.Files, func(f model.File) string { return fmt.Sprintf("%s,%d", f.URLs[0], f.Size) })
					s.end("", task)
				}
			}
			got := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(outputs))...)))
			if slices.Sort(rows); run == 4 && !slices.Equal(got, rows) {
				t.Errorf("seed %d: the outputs have\n%q, want\n%q", seed, got, rows)
			}
		}
	}
}

func TestABatchIsRedoneWithoutTheFilesThatHaveGone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.job.Batch = 3
	s.end("", s.list("url,size", "http://h/a.x,1", "http://h/b.x,1", "http://h/c.x,1").plan().pending()...)
	s.list("url,size", "http://h/a.x,1", "http://h/c.x,1").plan().wantPending()
	redone := s.list("url,size", "http://h/c.x,2", "http://h/a.x,1").plan().wantPending("a.x+c.x").pending()
	if redone[0].Number != 1 {
		t.Errorf("it is redone as task %d", redone[0].Number)
	}
	s.end("", redone...)
	s.list("url,size", "http://h/a.x,1", "http://h/b.x,1", "http://h/c.x,2").plan().wantPending("b.x")
}

func TestEpochsArePlannedAsTheWorkGoes(t *testing.T) {
	t.Parallel()
	s := newSite(t).names(numbered("f%d", 1000)...)
	s.job.Epochs = maxEpochs
	waited := errors.New("it waits")
	var counts model.TaskCounts
	s.awaitBacklog = func(_ context.Context, limit int64) error {
		if counts.Left() > limit {
			return waited
		}
		return nil
	}
	_, err := s.try(t.Context(), true, func(now model.TaskCounts) { counts = now })
	plan, saved, _ := s.store.OpenPlan(t.Context(), s.job.ID, false)
	if !errors.Is(err, waited) || plan.End != minBacklog+1000 || saved.Total != 1000*maxEpochs || counts != saved {
		t.Errorf("%v, with %d tasks planned; the totals are %d as saved and %d as reported", err, plan.End, saved.Total, counts.Total)
	}

	s.job.Epochs, s.awaitBacklog = 3, nil
	s.names("a", "b").plan().wantPending("a", "b", "a", "b", "a", "b")
}

func TestRanksGetEqualShares(t *testing.T) {
	t.Parallel()
	share := func(g model.Grouping) string {
		s := newSite(t)
		for _, name := range []string{"c", "a", "e", "b", "d"} {
			s.write(name, "x")
		}
		s.job.Grouping = g
		return strings.Join(each(s.sources(s.dir).plan().pending(), func(task model.Task) string {
			return fmt.Sprint(paths(task), task.Epoch)
		}), " ")
	}
	for want, g := range map[string]model.Grouping{
		"a0 c0 e0":     {World: 2},
		"b0 d0 a0":     {World: 2, Rank: 1},
		"b0 d0":        {World: 2, Rank: 1, DropLast: true},
		"b0":           {World: 7, Rank: 6},
		"e3 a4 c4 e4":  {World: 2, FirstEpoch: 3, Epochs: 2, Skip: 2},
		"c+d0 e0":      {World: 1, Batch: 2, Skip: 1},
		"a2 b2 c2 d2 ": {FirstEpoch: 2, First: 4},
	} {
		if got := share(g); got != strings.TrimSpace(want) {
			t.Errorf("%+v gives %s, want %s", g, got, want)
		}
	}
	seed := new(int64(7))
	whole := strings.Fields(share(model.Grouping{Shuffle: seed, Epochs: 2}))[5:]
	if got := share(model.Grouping{Shuffle: seed, FirstEpoch: 1, World: 2, Rank: 1}); got != whole[1]+" "+whole[3]+" "+whole[0] {
		t.Errorf("rank 1 gets %s of the epoch %s", got, whole)
	}
}
