package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func urlOf(task model.Task) string { return string(task.Files[0].URLs[0]) }

// onHost puts the made-up host before each path.
func onHost(paths ...string) []string {
	return each(paths, func(p string) string { return "http://h/" + p })
}

// differentFiles has pairs of URLs that only something hidden as a secret, or the like of a signature, tells apart.
var differentFiles = [][2]string{
	{"download?key=a.nc", "download?key=b.nc"},
	{"download?key=run1/a.nc", "download?key=run2/a.nc"},
	{"data.nc?key=temperature", "data.nc?key=salinity"},
	{"get?token=11111111", "get?token=22222222"},
	{"api/v2/get.php?format=raw&file_token=A", "api/v2/get.php?format=raw&file_token=B"},
	{"cmip?exp=historical&api_key=Z", "cmip?exp=ssp245&api_key=Z"},
	{"a.fa?sp=human&token=Z", "a.fa?sp=mouse&token=Z"},
	{"a.fa?st=TX&sig=1", "a.fa?st=NY&sig=2"},
	{"download", "download?key=a.nc"},
}

// signedAgain has pairs of URLs of one file.
var signedAgain = [][2]string{
	{"a?X-Amz-Date=1&X-Amz-Credential=A&X-Amz-Signature=1", "a?X-Amz-Date=2&X-Amz-Credential=B&X-Amz-Signature=2"},
	{"a?Expires=1&Key-Pair-Id=A&Signature=1", "a?Expires=2&Key-Pair-Id=B&Signature=2"},
	{"a?sv=2024&se=2026-01-01&sp=r&sig=1", "a?sv=2025&se=2026-02-01&sp=rl&sig=2"},
	{"a.nc?token=old&exp=1767225600", "a.nc?token=new&exp=1769904000"},
	{"get?id=7&token=old", "get?id=7&token=new"},
	{"datafile/123?key=0123456789abcdef", "datafile/123?key=fedcba9876543210"},
	{"download?key=a.nc&token=old", "download?key=a.nc&token=new"},
	{"cmip?exp=historical&api_key=old", "cmip?exp=historical&api_key=new"},
}

func TestTwoFilesAreNeverTakenForOne(t *testing.T) {
	t.Parallel()
	for _, pair := range differentFiles {
		urls := onHost(pair[:]...)
		if LastingURL(urls[0]) == LastingURL(urls[1]) {
			t.Errorf("%q have one lasting URL", urls)
		}
		for range 2 {
			s := newSite(t)
			s.end("", s.list(urls[0]).plan().pending()...)
			if got := each(s.list(urls[1]).plan().pending(), urlOf); !slices.Equal(got, urls[1:]) {
				t.Errorf("after %s was done, %q are pending, want %s", urls[0], got, urls[1])
			}
			slices.Reverse(urls)
		}
	}
}

func TestAURLThatIsSignedAgainResumes(t *testing.T) {
	t.Parallel()
	var before, after []string
	for i, pair := range signedAgain {
		urls := onHost(fmt.Sprintf("%c/%s", 'a'+i, pair[0]), fmt.Sprintf("%c/%s", 'a'+i, pair[1]))
		if LastingURL(urls[0]) != LastingURL(urls[1]) {
			t.Errorf("%q have two lasting URLs", urls)
		}
		before, after = append(before, urls[0]), append(after, urls[1])
	}
	// The second of two files that are alike is stored under another identity than the first.
	before = append(before, onHost("cmip?exp=a&api_key=old", "cmip?exp=b&api_key=old")...)
	after = append(after, onHost("cmip?exp=b&api_key=new", "cmip?exp=a&api_key=new")...)

	s := newSite(t).list(before...).plan()
	tasks := s.pending()
	s.end("", tasks[1:]...)
	s.restart(nil)
	if got := each(s.list(after...).plan().pending(), urlOf); len(tasks) != len(before) || !slices.Equal(got, after[:1]) {
		t.Errorf("of %d tasks, %q are pending, want only the first with its new signature", len(tasks), got)
	}
}

func TestTokensThatAreListedTogetherSelectFiles(t *testing.T) {
	t.Parallel()
	a, b, c := "http://h/x.zip?token=A", "http://h/x.zip?token=B", "http://h/x.zip?token=C"
	s := newSite(t).list(a, b, a).plan()
	if got := each(s.pending(), urlOf); !slices.Equal(got, []string{a, b}) {
		t.Fatalf("pending = %q", got)
	}
	s.end("", s.pending()...)
	if got := each(s.list(c, b, a).plan().pending(), urlOf); !slices.Equal(got, []string{c}) {
		t.Errorf("pending = %q, want only the new token's", got)
	}

	// Here C passes for a renewal of A, until A shows that it is not.
	s = newSite(t).list(a).plan()
	s.end("", s.pending()...)
	s.list(c, a).plan().wantFailed("line 2: http://h/x.zip?token=REDACTED differs from an earlier URL only in its token")
	if got := each(s.plan().wantFailed().pending(), urlOf); !slices.Equal(got, []string{c, a}) {
		t.Errorf("in the next run, pending = %q, want both", got)
	}
}

// However lists of look-alike URLs are drawn from run to run, each URL is run once, under a path of its own.
func TestEachLookAlikeIsRunOnce(t *testing.T) {
	t.Parallel()
	var all []string
	for _, pair := range differentFiles {
		all = append(all, onHost(pair[:]...)...)
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 3))
		s := newSite(t)
		runs, paths := map[string]int{}, map[string]bool{}
		for _, count := range []int{4, 8, 8, len(all)} {
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			s.restart(nil)
			tasks := s.list(all[:count]...).plan().wantFailed().pending()
			for _, task := range tasks {
				runs[urlOf(task)]++
				paths[task.Files[0].Path] = true
			}
			s.end("", tasks...)
		}
		for _, url := range all {
			if runs[url] != 1 {
				t.Errorf("seed %d: %s was run %d times", seed, url, runs[url])
			}
		}
		if len(paths) != len(all) {
			t.Errorf("seed %d: %d files have %d paths", seed, len(all), len(paths))
		}
	}
}

func TestFilesGetTheNamesThatTheirURLsHold(t *testing.T) {
	t.Parallel()
	newSite(t).list(onHost(
		"retrieve?product_name=obs1%2Fx01.fits",
		"cgi-bin/subset.cgi?FORMAT=a.b&FILENAME=%2Fdata%2Fy.nc4&VERSION=1.02",
		"Download/file/?uri=mast:TESS/z.fits",
		"proxy?u=https%3A%2F%2Fo%2Fd%2Fw.h5",
		"records/77/files/x04.fits/content",
		"get?key=../../up.nc",
		"a.nc?file=b.nc",
		"search?password=my.pass&email=ann@example.org",
		"b/s1/reads.fq?X-Amz-Signature=1", "b/s2/reads.fq?X-Amz-Signature=1",
	)...).plan().wantPending("obs1/x01.fits", "data/y.nc4", "mast:TESS/z.fits", "d/w.h5", "records/77/files/x04.fits",
		"up.nc", "a.nc", "search", "b/s1/reads.fq", "b/s2/reads.fq")
}

func TestServersAreAskedForNamesOnceAndOnlyIfTheyGiveThem(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t, `location = /get { add_header Content-Disposition 'attachment; filename="$arg_id.fits"'; return 200 x; }`,
		`location ~ /download$ { add_header Content-Disposition 'attachment; filename="data.tar.gz"'; return 200 x; }`)
	s := newSite(t)
	counter := &statCounter{Remote: s.remote}
	s.remote = counter
	s.dataset.Exclude = []string{"c.fits"}
	s.list(server.URL+"get?id=a", server.URL+"plain.txt", server.URL+"get?id=b", server.URL+"get?id=c",
		server.URL+"files/1/download", server.URL+"files/2/download")
	names := each(s.plan().pending(), paths)
	if len(names) != 5 || !slices.Equal(names[:4], []string{"a.fits", "plain.txt", "b.fits", "files/1/data.tar.gz"}) ||
		!strings.HasPrefix(names[4], "files/2/data-") || !strings.HasSuffix(names[4], ".tar.gz") {
		t.Errorf("the files are called %q", names)
	}
	s.restart(nil)
	if asked := counter.during(func() { s.plan().wantPending(names...) }); asked != 1 {
		t.Errorf("the next run asked about %d files, want only the one that was left out", asked)
	}

	if asked := counter.during(func() { s.list(numbered("http://h/get?id=%d", 50)...).plan() }); asked != 1 {
		t.Errorf("a server that gives no names was asked %d times", asked)
	}
	s.dataset.Lists, s.dataset.Sources = nil, []string{server.URL + "get?id={8..9}"}
	s.plan().wantPending("8.fits", "9.fits")
}

func TestAHiddenKeyIsNotTakenForAFile(t *testing.T) {
	t.Parallel()
	hidden := model.Redact("http://h/download?key=a.nc")
	newSite(t).list(hidden, hidden).plan().wantPending().wantFailed("line 1: ", "line 2: ")
}
