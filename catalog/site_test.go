package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// A site is a real journal and real protocols, with the test in the engine's
// place. Nothing is fetched, and the made-up hosts that lists name are never contacted.
type site struct {
	t       testing.TB
	dir     string // for sources and lists
	store   *store.Store
	catalog *Catalog
	remote  Remote
	dataset model.Dataset
	job     model.Job

	awaitBacklog func(context.Context, int64) error
}

// loopbackOnly answers for the made-up host "h" that it has only files, of which it knows nothing.
type loopbackOnly struct{ Remote }

func (r loopbackOnly) Stat(ctx context.Context, u model.URL) (remote.Entry, error) {
	if strings.HasSuffix(split(u).server, "://h") {
		return remote.Entry{Size: model.UnknownSize}, nil
	}
	return r.Remote.Stat(ctx, u)
}

func newSite(t testing.TB) *site {
	t.Helper()
	s := openSite(t, filepath.Join(t.TempDir(), model.JournalFile))
	s.job.Command = []string{"cat"}
	var err error
	s.dataset.ID, err = s.store.SaveDataset(t.Context(), s.dataset)
	s.must(err)
	s.job.ID, err = s.store.SaveJob(t.Context(), store.JobRecord{Job: s.job, State: model.JobRunning})
	s.must(err)
	return s
}

// openSite leaves the dataset and the job to the caller.
func openSite(t testing.TB, journalPath string) *site {
	t.Helper()
	journal, err := store.Open(t.Context(), journalPath, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	pool := transfer.NewPool(transfer.Config{Dialer: func(string) remote.Dialer { return protocols.New(remote.Options{}) }})
	t.Cleanup(func() {
		pool.Close()
		_ = journal.Close()
	})
	return &site{t: t, dir: t.TempDir(), store: journal, catalog: New(journal, nil), remote: loopbackOnly{pool.Client("")}}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(name, text string) string {
	s.t.Helper()
	name = filepath.Join(s.dir, name)
	s.must(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)))
	return name
}

// list makes the dataset one list of these lines.
func (s *site) list(lines ...string) *site {
	s.dataset.Lists = []string{s.write("list", strings.Join(lines, "\n"))}
	return s
}

// names makes the dataset one list of these paths, from its second line on.
func (s *site) names(names ...string) *site {
	s.dataset.Base = "http://h/"
	return s.list(append([]string{"url"}, names...)...)
}

// restart forgets all that is not in the journal.
func (s *site) restart(stdin io.Reader) { s.catalog = New(s.store, stdin) }

// try lists and plans, as the engine does.
func (s *site) try(ctx context.Context, again bool, progress func(model.TaskCounts)) (counts model.TaskCounts, err error) {
	if err := s.catalog.Begin(ctx, s.dataset, again); err != nil {
		return counts, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.catalog.List(ctx, s.dataset, s.remote, func(int64) {}) })
	planning := Planning{Job: s.job, Datasets: []model.Dataset{s.dataset}, Again: again, AwaitBacklog: s.awaitBacklog}
	planning.Progress = func(p Progress) {
		counts = counts.Plus(p.Added)
		if progress != nil {
			progress(counts)
		}
	}
	group.Go(func() error { return s.catalog.Plan(ctx, planning) })
	err = group.Wait()
	return counts, err
}

// plan makes a new pass, and checks that every count agrees with the tasks.
func (s *site) plan() *site {
	s.t.Helper()
	reported, err := s.try(s.t.Context(), true, nil)
	s.must(err)
	saved, err := s.store.Job(s.t.Context(), s.job.Name)
	s.must(err)
	count := func(state model.TaskState) int64 { return int64(len(s.tasks(state))) }
	want := model.TaskCounts{Total: count(""), Done: count(model.TaskDone), Failed: count(model.TaskFailed)}
	if reported != want || saved.Tasks != want {
		s.t.Fatalf("counts are %+v as reported and %+v as saved, want %+v", reported, saved.Tasks, want)
	}
	return s
}

func (s *site) refuses(phrase string) {
	s.t.Helper()
	if _, err := s.try(s.t.Context(), true, nil); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), phrase) {
		s.t.Errorf("error = %v, want a wrong request that says %q", err, phrase)
	}
}

func (s *site) refusesField(field string) {
	s.t.Helper()
	_, err := s.try(s.t.Context(), true, nil)
	if refusal, ok := errors.AsType[*model.FieldError](err); !ok || refusal.Field != field {
		s.t.Errorf("error = %v, want a refusal of %s", err, field)
	}
}

func (s *site) tasks(state model.TaskState) []model.TaskRecord {
	s.t.Helper()
	tasks, err := s.store.Tasks(s.t.Context(), s.job.ID, state, 0, 1<<30)
	s.must(err)
	return tasks
}

func (s *site) pending() []model.Task {
	s.t.Helper()
	var all []model.Task
	for after := int64(0); ; after = all[len(all)-1].Position {
		tasks, more, err := s.store.PendingTasks(s.t.Context(), s.job.ID, after, 100)
		s.must(err)
		all = append(all, tasks...)
		if !more {
			return all
		}
	}
}

// end commits tasks as done or, with a cause, as failed.
func (s *site) end(cause string, tasks ...model.Task) {
	s.t.Helper()
	var b store.Batch
	for _, task := range tasks {
		b.Ends = append(b.Ends, store.TaskEnd{TaskID: task.TaskID, Cause: cause, Tries: task.Tries + 1})
	}
	s.must(s.store.Commit(s.t.Context(), &b))
}

func paths(task model.Task) string {
	return strings.Join(each(task.Files, func(f model.File) string { return f.Path }), "+")
}

// operands shows what a command would be given: "a+dir/(3)" for a file and a directory of three, and then each "~sidecar".
func operands(task model.Task) string {
	shown := each(task.Operands(), func(o model.Operand) string {
		if !o.Dir {
			return o.Path
		}
		inside := slices.DeleteFunc(slices.Clone(task.Files), func(f model.File) bool { return f.Dir != o.Path })
		return fmt.Sprintf("%s/(%d)", o.Path, len(inside))
	})
	for _, f := range task.Files {
		if f.Sidecar {
			shown = append(shown, "~"+f.Path)
		}
	}
	return strings.Join(shown, "+")
}

func each[T any](all []T, show func(T) string) (shown []string) {
	for _, one := range all {
		shown = append(shown, show(one))
	}
	return shown
}

// wantPending checks the operands of each pending task, in order.
func (s *site) wantPending(want ...string) *site {
	s.t.Helper()
	if got := each(s.pending(), operands); !slices.Equal(got, want) {
		s.t.Errorf("pending = %q, want %q", got, want)
	}
	return s
}

// wantFailed checks that each failed task has the phrase that is given for it.
func (s *site) wantFailed(phrases ...string) *site {
	s.t.Helper()
	causes := each(s.tasks(model.TaskFailed), func(t model.TaskRecord) string { return t.Cause })
	if !slices.EqualFunc(causes, phrases, strings.Contains) {
		s.t.Errorf("failures = %q, want %q", causes, phrases)
	}
	return s
}

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}
