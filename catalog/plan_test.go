package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

func TestTheSameRunResumesByFile(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("url,size,md5", "http://h/done,1,", "http://h/failed,1,", "http://h/grown,1,", "http://h/summed,1,"+md5A,
		"http://h/signed?v=1&X-Amz-Date=1&X-Amz-Signature=1,,", "http://h/gone,1,").plan()
	tasks := s.pending()
	s.end("exit status 1", tasks[1], tasks[2])
	s.end("", tasks[0], tasks[3], tasks[4])

	s.restart(nil)
	s.list("md5,size,url", ",1,http://h/new", md5B+",1,http://h/summed", ",2,http://h/grown", ",1,http://h/failed", ",1,http://h/done",
		",,http://h/signed?v=1&X-Amz-Date=2&X-Amz-Signature=2").plan()
	got := each(s.pending(), func(task model.Task) string { return fmt.Sprint(paths(task), " #", task.Number, " tries ", task.Tries) })
	if want := []string{"new #7 tries 0", "summed #4 tries 0", "grown #3 tries 0", "failed #2 tries 1"}; !slices.Equal(got, want) {
		t.Errorf("pending = %q, want %q", got, want)
	}
}

func TestATouchedFileIsRedone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("a", "x")
	touched := s.write("b", "x")
	s.dataset.Sources = []string{s.dir}
	s.end("", s.plan().pending()...)
	s.plan().wantPending()
	s.must(os.Chtimes(touched, time.Time{}, time.Now().Add(time.Hour)))
	s.plan().wantPending("b")
}

func TestRowsDifferByTheColumnsThatTheCommandUses(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("url,cut,note", "http://h/a,1,x", "http://h/a,2,x", "http://h/a,2,y")
	s.job.Command = []string{"fit", "{}", "--cut={cut}"}
	s.end("", s.plan().wantPending("a", "a").pending()...)
	s.list("url,cut,note", "http://h/a,1,edited", "http://h/a,3,x").plan().wantPending("a")
	s.dataset.Lists = append(s.dataset.Lists, s.write("other", "http://h/b"))
	s.plan().wantFailed("other, line 1: the command uses {cut}")
}

func TestMatesAreChosenByName(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("fastq_ftp",
		"h/A.fastq.gz;h/A_1.fastq.gz;h/A_2.fastq.gz", "h/B_2.fastq.gz;h/B_1.fastq.gz", "h/C.fastq.gz", "h/D.fastq.gz;h/D_1.fastq.gz",
		"h/E_L1_I1_001.fq;h/E_L1_R2_001.fq;h/E_L1_R1_001.fq", "h/t_3.nc;h/t_2.nc;h/t_1.nc", "h/F_1.fq;h/F_1_2.fq;h/F_1_1.fq")
	s.job.Command = []string{"align", "{1}", "{2}"}
	s.plan().wantPending("A_1.fastq.gz+A_2.fastq.gz+A.fastq.gz", "B_1.fastq.gz+B_2.fastq.gz",
		"E_L1_R1_001.fq+E_L1_R2_001.fq+E_L1_I1_001.fq", "t_3.nc+t_2.nc+t_1.nc", "F_1_1.fq+F_1_2.fq+F_1.fq")
	s.wantFailed("line 4: the command uses {2}", `line 5: a mate is missing, and "D.fastq.gz" is unpaired`)
	s.job.Command = []string{"count", "{}"}
	s.plan().wantFailed()
}

func TestGroups(t *testing.T) {
	t.Parallel()
	s := newSite(t).names("a_2.fq", "b_1.fq", "README", "c_1.fq", "b_2.fq", "a_1.fq", "a_3.fq")
	s.job.Group, s.job.GroupSize = `(.*)_\d`, 2
	s.plan().wantPending("b_1.fq+b_2.fq", "a_1.fq+a_2.fq")
	s.wantFailed("line 4: `group` finds no key in \"README\"", `"a_3.fq" is one file too many`, `group "c" is incomplete, with 1 of its 2 files`)
	s.end("", s.pending()...)
	s.names("c_2.fq", "c_1.fq", "a_1.fq", "a_2.fq").plan().wantPending("c_1.fq+c_2.fq").wantFailed()

	s = newSite(t).names("y_10", "x_1", "y_9", "y_1")
	s.job.Group = `(?P<key>.)_(\d+)`
	s.end("", s.plan().wantPending("y_1+y_9+y_10", "x_1").pending()...)
	s.names("x_2", "y_1", "y_9", "y_10", "x_1").plan().wantPending("x_1+x_2")
	if task := s.pending()[0]; task.Key != "x" || task.Number != 2 {
		t.Errorf("the grown group is %+v, want key x and its old number", task)
	}
}

func TestSourcesAreJoinedInTheirOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.dataset.Lists = []string{s.write("L", "http://h/L-100\nhttp://h/L-200"), s.write("H", "url,note\nhttp://h/H-200,x\nhttp://h/H-300,y")}
	s.job.Group, s.job.GroupSize, s.job.Command = `\d+`, 2, []string{"join", "{1}", "{2}", "{note}", "{url}"}
	s.plan().wantPending("L-200+H-200").wantFailed(`"100" is incomplete`, `"300" is incomplete`)
	s.dataset.Lists[0] = s.write("L", "url,note\nhttp://h/L-200,z\nhttp://h/L-300,y")
	s.plan().wantPending("L-300+H-300").wantFailed(`group "200": the command uses {note}, and the rows of this task differ`)
}

func TestBatchesKeepRowsWholeAndDoneFilesDone(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("http://h/a", "http://h/b", "http://h/a", "http://h/c http://h/d", "http://h/e", "http://h/f")
	s.job.Batch = 3
	s.end("", s.plan().wantPending("a+b", "c+d+e", "f").pending()[1])
	s.list("http://h/new", "http://h/e", "http://h/f", "http://h/a", "http://h/c http://h/d", "http://h/b")
	s.plan().wantPending("new+f+a", "b")
}

func TestLargeTasksAreLoadedAFewAtATime(t *testing.T) {
	t.Parallel()
	s := newSite(t).names(numbered("f%d", 5000)...)
	s.job.Batch = 1000
	first, more, err := s.plan().store.PendingTasks(t.Context(), s.job.ID, 0, 100)
	if len(first) != 3 || !more || err != nil || len(s.pending()) != 5 {
		t.Errorf("the first page has %d tasks of %d (more: %v), %v; want 3 of 5", len(first), len(s.pending()), more, err)
	}
}

func TestShardsSplitAnyOrderOfAListAlike(t *testing.T) {
	t.Parallel()
	names := numbered("f%d", 300)
	var all []string
	for i := range 3 {
		s := newSite(t).names(names...)
		s.job.Shard = fmt.Sprintf("%d/3", i+1)
		mine := each(s.plan().pending(), paths)
		if all = append(all, mine...); len(mine) < 70 {
			t.Errorf("shard %s has only %d of 300", s.job.Shard, len(mine))
		}
		slices.Reverse(names)
	}
	if slices.Sort(all); !slices.Equal(all, slices.Sorted(slices.Values(names))) {
		t.Errorf("the shards have %q between them", all)
	}
}

func TestEpochsAndShuffling(t *testing.T) {
	t.Parallel()
	s := newSite(t).names("a", "b")
	s.job.Epochs = 2
	s.plan().wantPending("a", "b", "a", "b")

	// These orders are a promise to users: the same on every machine and in every release.
	for _, names := range []string{"a b c d e f", "f e d c b a"} {
		s = newSite(t).names(strings.Fields(names)...)
		s.job.Epochs, s.job.Batch, s.job.Shuffle = 2, 3, new(int64(7))
		s.plan().wantPending("e+f+b", "a+d+c", "e+a+f", "d+c+b")
	}
	tasks := s.pending()
	s.end("", tasks[0], tasks[2])
	s.plan().wantPending(paths(tasks[1]), paths(tasks[3]))
	if tasks[1].Epoch != 0 || tasks[2].Epoch != 1 {
		t.Errorf("epochs are %d and %d, want 0 and 1", tasks[1].Epoch, tasks[2].Epoch)
	}
}

func TestFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t).names("a", "b", "c")
	s.job.First = 2
	s.end("", s.plan().wantPending("a", "b").pending()...)
	s.job.First = 0
	s.plan().wantPending("c")
}

func TestTwoTasksMayNotWriteOneOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t).names("x/a", "x/b")
	s.job.Stdout = "out/{/}"
	s.end("", s.plan().pending()...)
	s.names("x/b", "x/a").plan().wantPending()
	s.names("x/a", "y/a").refuses(`x/a) and task 3 (http://h/y/a) would both write "out/a"`)

	s = newSite(t).names("a", "b")
	s.job.Stdout, s.job.Stderr = "out/{/}", "log.txt"
	s.refusesField("stderr")

	s = newSite(t)
	s.dataset.Sources = []string{s.write("data/in/a", "x")}
	s.job.Command, s.job.Output = []string{"cp", "{}", "{output}"}, []string{s.dir + "/data/"}
	s.refusesField("output")
}

func randomGrouping(random *rand.Rand) (g model.Grouping) {
	if random.IntN(2) == 0 {
		g.Group, g.GroupSize = `(.*)_`, 2*random.IntN(2)
	}
	if random.IntN(3) == 0 {
		g.Shuffle = new(random.Int64())
	}
	g.Batch, g.Epochs = 7*random.IntN(2), random.IntN(3)
	return g
}

func randomPairs(random *rand.Rand, n int) []string {
	names := slices.Concat(numbered("s%d_1", n), numbered("s%d_2", n))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// However the list is reordered and extended between runs, each file succeeds once in each epoch.
func TestEachFileIsDoneOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := newSite(t)
		s.job.Grouping = randomGrouping(random)
		done := map[string]int{}
		for run := 1; run <= 3; run++ {
			var ended []model.Task
			for _, task := range s.names(randomPairs(random, 30*run)...).plan().pending() {
				if run == 3 || random.IntN(2) == 0 {
					ended = append(ended, task)
					for _, f := range task.Files {
						done[fmt.Sprint(f.Path, " in epoch ", task.Epoch)]++
					}
				}
			}
			s.end("", ended...)
		}
		if want := 180 * max(1, s.job.Epochs); len(done) != want {
			t.Errorf("seed %d, %+v: %d were done, want %d", seed, s.job.Grouping, len(done), want)
		}
		for what, times := range done {
			if times != 1 {
				t.Fatalf("seed %d, %+v: %s was done %d times", seed, s.job.Grouping, what, times)
			}
		}
	}
}

// A plan that is cut off after any commit, and carried on from the journal, is the plan that was not.
func TestAnInterruptedPlanCarriesOn(t *testing.T) {
	t.Parallel()
	show := func(task model.Task) string { return fmt.Sprint(task.Number, task.Epoch, paths(task)) }
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 2))
		grouping, names := randomGrouping(random), randomPairs(random, 120)
		if grouping.Group == "" && grouping.Batch == 0 {
			grouping.Window = "3:2"
		}
		whole, cut := newSite(t).names(names...), newSite(t).names(names...)
		whole.job.Grouping, cut.job.Grouping = grouping, grouping
		for commits, err := 2, context.Canceled; err != nil; commits++ {
			ctx, stop := context.WithCancel(t.Context())
			left := commits
			cut.restart(nil)
			_, err = cut.try(ctx, false, func(model.TaskCounts) {
				left--
				if left == 0 {
					stop()
				}
			})
			stop()
			if !errors.Is(err, context.Canceled) {
				cut.must(err)
			}
		}
		if got, want := each(cut.pending(), show), each(whole.plan().pending(), show); !slices.Equal(got, want) {
			t.Errorf("seed %d, %+v:\n got %q\nwant %q", seed, grouping, got, want)
		}
	}
}

// The order is the same however many commits the plan takes, and wherever they fall.
func TestALongShuffleHasEachFileOnceInTheOrderOfItsKey(t *testing.T) {
	t.Parallel()
	names := numbered("f%d", 2000)
	s := newSite(t).names(append(names, names[:100]...)...)
	s.job.Shuffle = new(int64(3))
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Compare(mix(shuffleKeyOf(a)^mix(mix(3))), mix(shuffleKeyOf(b)^mix(mix(3))))
	})
	s.plan().wantPending(names...)
}

// BenchmarkListAndPlan is for profiling. The figures in the manual come from sluice-bench.
func BenchmarkListAndPlan(b *testing.B) {
	urls := numbered("http://h/survey/frame-%08d.fits", 200_000)
	for b.Loop() {
		s := newSite(b).list(urls...)
		_, err := s.try(b.Context(), true, nil)
		s.must(err)
	}
}
