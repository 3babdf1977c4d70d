package catalog

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// maxSamples is how many answers of one kind may tell nothing before a server is asked no more.
	maxSamples = 3
	// sampleTimeout keeps a server that is down from holding up the rows of others.
	sampleTimeout = 5 * time.Second
)

// An inspector asks servers about those rows of a list that need it: the ones that name
// a directory, or may, and the ones whose URLs hold no name. Most lists have none, and
// pass straight through. Otherwise the rows go through a queue, and keep their order.
type inspector struct {
	finder *finder
	cancel context.CancelFunc

	// queue is nil until a row needs it, and done then gets the result of its reader.
	queue *queue
	done  chan error
	// samples belongs to that reader.
	samples map[topic]*sampleCount
}

// A topic is one kind of question to one server.
type topic struct {
	server   string
	aboutDir bool
}

type sampleCount struct {
	asked int
	// useful says that some answer was a directory or a name, so every such row is asked about.
	useful bool
}

// A question is about one file of a row.
type question struct {
	file  *listedFile
	topic topic
	// isSample says that the answer decides whether to ask more.
	isSample bool

	useful bool
	// contents has the files of a directory.
	contents []listedFile
	err      error
}

// newInspector returns an inspector that calls cancel if it fails.
func newInspector(f *finder, cancel context.CancelFunc) *inspector {
	return &inspector{finder: f, cancel: cancel, samples: map[topic]*sampleCount{}}
}

func (in *inspector) add(ctx context.Context, r row) error {
	if in.queue != nil {
		return in.queue.put(r)
	}
	needsAsking := func(f listedFile) bool { return f.naming == unnamed || in.couldBeDir(&r, &f) }
	if !slices.ContainsFunc(r.files, needsAsking) {
		return in.finder.offer(r)
	}
	in.queue, in.done = newQueue(ctx), make(chan error, 1)
	go func() {
		err := in.inspectAll(ctx)
		if err != nil {
			in.cancel()
		}
		in.done <- err
	}()
	return in.queue.put(r)
}

// finish waits for the rows that were added. It takes the error that ended the
// reading of the list, if one did, and returns whichever error came first.
func (in *inspector) finish(readErr error) error {
	if in.queue == nil {
		return readErr
	}
	if readErr != nil {
		in.cancel()
	}
	in.queue.close()
	err := <-in.done
	if readErr != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return readErr
	}
	return err
}

var dirExtensions = regexp.MustCompile(`(?i)\.(zarr|safe|sen3|ms|gdb|n5|d|[pv]\d+)$`)

// looksLikeFile says whether a name ends as a file's does, and not as a version or a format of directories.
func looksLikeFile(name string) bool {
	return lists.HasExtension(name) && !dirExtensions.MatchString(name)
}

func namesDir(f *listedFile) bool { return f.mayBeDir && strings.HasSuffix(f.forms.lasting, "/") }

// couldBeDir says whether a file of a list is a directory, or is worth asking about. The rows of a
// plain list of URLs are not, unless something calls for directories: work starts on them at once.
func (in *inspector) couldBeDir(r *row, f *listedFile) bool {
	switch {
	case !f.mayBeDir:
		return false
	case namesDir(f) || in.finder.Dirs:
		return true
	}
	isOnlyURLs := len(r.header) <= 1 && !split(f.URLs[0]).isLocal() && in.finder.Include == nil
	return !isOnlyURLs && !looksLikeFile(f.Name())
}

func (in *inspector) inspectAll(ctx context.Context) error {
	for rows := range in.queue.batches {
		if err := in.recallNames(ctx, rows); err != nil {
			return err
		}
		for len(rows) > 0 {
			questions, count := in.nextQuestions(rows)
			answers := in.askAll(ctx, questions)
			if err := ctx.Err(); err != nil {
				return err
			}
			for i := range rows[:count] {
				if err := in.passOn(&rows[i], answers); err != nil {
					return err
				}
			}
			rows = rows[count:]
		}
	}
	return ctx.Err()
}

// recallNames gives unnamed files the paths that they were stored with, so that each is asked about only once.
func (in *inspector) recallNames(ctx context.Context, rows []row) error {
	l := in.finder.listing
	l.writing.Lock()
	defer l.writing.Unlock()
	isUnnamed := func(f listedFile) bool { return f.naming == unnamed }
	if !slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r.files, isUnnamed) }) {
		return nil
	}
	known, err := l.lookUp(ctx, rows)
	if err != nil {
		return err
	}
	for f := range filesOf(rows) {
		if stored := known.match(f).stored; stored != nil && f.naming == unnamed {
			f.Path, f.nameRecalled = stored.Path, true
		}
	}
	return nil
}

// nextQuestions returns what to ask about the next few rows, and how many rows that covers.
// It ends at a row that needs a sample, as the answer decides what to ask about the rest.
func (in *inspector) nextQuestions(rows []row) (questions []*question, count int) {
	for i := range rows {
		for j := range rows[i].files {
			if q := in.questionAbout(&rows[i], &rows[i].files[j]); q != nil {
				questions = append(questions, q)
			}
		}
		if n := len(questions); n >= 4*maxRequests || n > 0 && questions[n-1].isSample {
			return questions, i + 1
		}
	}
	return questions, len(rows)
}

func (in *inspector) questionAbout(r *row, f *listedFile) *question {
	aboutDir := in.couldBeDir(r, f)
	if !aboutDir && (f.naming != unnamed || f.nameRecalled) {
		return nil
	}
	q := &question{file: f, topic: topic{split(f.URLs[0]).server, aboutDir}}
	if in.samples[q.topic] == nil {
		in.samples[q.topic] = &sampleCount{}
	}
	switch samples := in.samples[q.topic]; {
	case samples.useful || aboutDir && (namesDir(f) || in.finder.Dirs):
	case samples.asked < maxSamples:
		samples.asked++
		q.isSample = true
	default:
		return nil
	}
	return q
}

func (in *inspector) askAll(ctx context.Context, questions []*question) map[*listedFile]*question {
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for _, q := range questions {
		requests.Go(func() error {
			in.ask(ctx, q)
			return nil
		})
	}
	_ = requests.Wait() // each question keeps its own error

	answers := make(map[*listedFile]*question, len(questions))
	for _, q := range questions {
		answers[q.file] = q
		samples := in.samples[q.topic]
		samples.useful = samples.useful || q.useful
		if q.isSample && (!q.topic.aboutDir || errors.Is(q.err, context.DeadlineExceeded)) && !remote.Is(q.err, remote.Missing) {
			samples.asked = maxSamples // a server names all its files or none, and one that is down is not waited for twice
		}
	}
	return answers
}

func (in *inspector) ask(ctx context.Context, q *question) {
	f := q.file
	if !namesDir(f) {
		statCtx := ctx
		if q.isSample {
			var cancel context.CancelFunc
			statCtx, cancel = context.WithTimeout(ctx, sampleTimeout)
			defer cancel()
		}
		var e remote.Entry
		e, q.err = in.finder.remote.Stat(statCtx, f.URLs[0])
		if !q.topic.aboutDir {
			f.nameAfterServer(e.Filename)
			q.useful = e.Filename != ""
		}
		if !q.topic.aboutDir || q.err != nil || !e.Dir {
			return
		}
	}
	q.useful = true
	q.contents, q.err = in.listDir(ctx, f)
}

// listDir returns the files under a directory that a row names, by name.
func (in *inspector) listDir(ctx context.Context, dir *listedFile) ([]listedFile, error) {
	var contents row
	w := walker{remote: in.finder.remote, filter: in.finder.filter, pathPrefix: dir.Path, onFile: func(found walkedFile) error {
		f := found.listed()
		f.Column = dir.Column
		contents.files = append(contents.files, f)
		return nil
	}}
	err := w.run(ctx, []model.URL{literally(split(dir.URLs[0]).below("").url())})
	return contents.withFilesSorted().files, err
}

// passOn offers a row, with the contents of any directories in their place.
func (in *inspector) passOn(r *row, answers map[*listedFile]*question) error {
	var files []listedFile
	asOneInput := in.finder.Dirs || len(r.files) > 1
	hasDirs := false
	for i := range r.files {
		f := &r.files[i]
		q := answers[f]
		isDir := q != nil && q.topic.aboutDir && q.useful
		switch {
		case q != nil && q.err != nil && (isDir || in.wouldBeLost(f, q)):
			return in.finder.offer(r.rejected("%v", q.err))
		case !isDir:
			files = append(files, *f)
			continue
		case asOneInput || f.Dir != "":
			asOneInput = true
			for j := range q.contents {
				q.contents[j].Dir = f.Path
			}
		}
		hasDirs = true
		files = append(files, q.contents...)
	}
	whole := *r
	whole.files = files
	whole.ordered = r.ordered || hasDirs
	if !hasDirs || asOneInput {
		return in.finder.offer(whole)
	}
	// The directory stands for its files, as it would if it were a source.
	for i := range files {
		whole.files, whole.inListedDir = files[i:i+1:i+1], true
		if err := in.finder.offer(whole); err != nil {
			return err
		}
	}
	return nil
}

// wouldBeLost says whether a file that could not be asked about might then be filtered out by mistake.
// Any other goes on as a file, and its task says what is wrong with it.
func (in *inspector) wouldBeLost(f *listedFile, q *question) bool {
	filter := in.finder.filter
	return !filter.admits(f.Path) && !filter.excludes(f.Path) && (!q.isSample || !remote.Is(q.err, remote.Missing))
}
