package catalog

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A statCounter counts the requests that reach a Remote.
type statCounter struct {
	Remote
	requests atomic.Int64
}

func (c *statCounter) Stat(ctx context.Context, u model.URL) (remote.Entry, error) {
	c.requests.Add(1)
	return c.Remote.Stat(ctx, u)
}

func (c *statCounter) List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error {
	c.requests.Add(1)
	return c.Remote.List(ctx, dir, each)
}

func (c *statCounter) during(do func()) int64 {
	before := c.requests.Load()
	do()
	return c.requests.Load() - before
}

// onEachServer runs a test against a directory that holds some files, locally and through real servers.
func onEachServer(t *testing.T, names []string, test func(t *testing.T, url, dir string)) {
	for name, start := range map[string]func(*testing.T) (url, dir string){
		"local": func(t *testing.T) (string, string) {
			dir := t.TempDir()
			return dir + "/", dir
		},
		"nginx": func(t *testing.T) (string, string) {
			s := testbed.Nginx(t)
			return s.URL, s.Dir
		},
		"vsftpd": func(t *testing.T) (string, string) {
			s := testbed.Vsftpd(t, testbed.VsftpdOptions{})
			return s.URL, s.Dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, dir := start(t)
			for _, name := range names {
				testbed.WriteFile(t, filepath.Join(dir, name), []byte("data"), 0o644)
			}
			test(t, url, dir)
		})
	}
}

// sources makes the dataset these sources.
func (s *site) sources(sources ...string) *site {
	s.dataset.Sources, s.dataset.Lists = sources, nil
	return s
}

// wantPendingInAnyOrder is for the files of a directory, which come as its server gives them.
func (s *site) wantPendingInAnyOrder(want ...string) *site {
	s.t.Helper()
	if got := slices.Sorted(slices.Values(each(s.pending(), operands))); !slices.Equal(got, want) {
		s.t.Errorf("pending = %q, want %q", got, want)
	}
	return s
}

func TestBracesInSources(t *testing.T) {
	t.Parallel()
	files := []string{"s-08.tar", "s-09.tar", "s-10.tar", "2020/a.nc", "2021/a.nc", "2021/b.txt", "2022/a.nc"}
	onEachServer(t, files, func(t *testing.T, url, _ string) {
		newSite(t).sources(url+"s-{08..10}.tar").plan().wantPending("s-08.tar", "s-09.tar", "s-10.tar")
		newSite(t).sources(url+"{2021..2020}/*.nc").plan().wantPending("2021/a.nc", "2020/a.nc")
		newSite(t).sources(url+"{2020,2022}").plan().wantPending("2020/a.nc", "2022/a.nc")
		newSite(t).sources(url+"s-{09..12}*").plan().wantPendingInAnyOrder("s-09.tar", "s-10.tar")

		s := newSite(t).sources(url + "s-{08,typo}.tar")
		s.plan().wantPending("s-08.tar").wantFailed("s-typo.tar")
		s.dataset.Exclude = []string{"s-typo.tar"}
		s.plan().wantFailed()
		s.sources(url + "2020/{..,x}/s-08.tar").refuses("leads out of")
		s.sources(url + "{1..9999}/{1..9999}").refuses("more than the limit")
	})
}

func TestARangeOfFilesCostsNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t).sources("http://h/shard-{000000..000999}.tar")
	counter := &statCounter{Remote: s.remote}
	s.remote = counter
	if asked := counter.during(func() { s.plan().wantPending(numbered("shard-%06d.tar", 1000)...) }); asked != 0 {
		t.Errorf("it made %d requests", asked)
	}
}

func TestALocalNameMayHaveBraces(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sources(s.write("a{1,2}.txt", "x")).plan().wantPending("a{1,2}.txt")
}

func TestSidecars(t *testing.T) {
	t.Parallel()
	files := []string{"d/a.bam", "d/a.bam.bai", "d/b.bam", "d/b.bai", "d/c.cram", "d/c.cram.crai", "d/lone.bam", "d/stray.bai"}
	onEachServer(t, files, func(t *testing.T, url, dir string) {
		withSidecars := func() *site {
			s := newSite(t)
			s.dataset.Sidecar = []string{".bai", "crai"}
			return s
		}
		s := withSidecars().sources(url + "d/")
		s.plan().wantPendingInAnyOrder("a.bam+~a.bam.bai", "b.bam+~b.bai", "c.cram+~c.cram.crai")
		s.wantFailed("\"lone.bam\" has no .bai or .crai beside it: add one, or leave the file out with `exclude: /lone.bam`")

		s = withSidecars().sources(url + "d/[ab].bam")
		s.dataset.Include = []string{"a*.bam"}
		s.plan().wantPending("a.bam+~a.bam.bai").wantFailed()

		// A shell that expands d/b* gives the index as a source too.
		withSidecars().sources(url+"d/b.bai", url+"d/b.bam").plan().wantPending("b.bam+~b.bai").wantFailed()

		s = withSidecars()
		s.dataset.Base = url
		tasks := s.list("url,md5", "d/a.bam,", "d/b.bam,", "d/a.bam.bai,"+md5A).plan().
			wantPending("d/a.bam+~d/a.bam.bai", "d/b.bam+~d/b.bai").pending()
		if got := tasks[0].Files[1].Digest; got != model.Digest("md5:"+md5A) {
			t.Errorf("the listed sidecar has the digest %q", got)
		}

		s = withSidecars().sources(url + "d/[ab].bam")
		s.job.Group, s.job.GroupSize, s.job.Command = `bam`, 2, []string{"merge", "{1}", "{2}"}
		s.end("", s.plan().wantPending("a.bam+b.bam+~a.bam.bai+~b.bai").wantFailed().pending()...)
		s.must(os.Rename(filepath.Join(dir, "d/b.bai"), filepath.Join(dir, "d/b.bam.bai")))
		s.plan().wantPending("a.bam+b.bam+~a.bam.bai+~b.bam.bai")
	})
}

func TestDirectoriesAsInputs(t *testing.T) {
	t.Parallel()
	files := []string{"z/a.zarr/.zgroup", "z/a.zarr/v/.zarray", "z/a.zarr/v/.zattrs", "z/b.zarr/zarr.json",
		"z/c.zarr.txt", "z/more/d.zarr/x"}
	onEachServer(t, files, func(t *testing.T, url, dir string) {
		withDirs := func(sources ...string) *site {
			s := newSite(t).sources(sources...)
			s.dataset.Dirs = true
			return s
		}
		withDirs(url+"z/**/*.zarr").plan().wantPending("a.zarr/(3)", "b.zarr/(1)", "more/d.zarr/(1)")
		withDirs(url+"z/a.zarr", url+"z/b.zarr/").plan().wantPending("a.zarr/(3)", "b.zarr/(1)")
		withDirs(url+"z/{a..b}.zarr").plan().wantPending("a.zarr/(3)", "b.zarr/(1)")

		s := withDirs(url + "z/*.zarr")
		s.job.Batch = 2
		s.plan().wantPending("a.zarr/(3)+b.zarr/(1)")
		s = withDirs(url + "z/*.zarr")
		s.job.Group, s.job.GroupSize = `\.zarr$`, 2
		s.plan().wantPending("a.zarr/(3)+b.zarr/(1)")

		s = withDirs(url + "z/*.zarr")
		s.job.Stdout = "out/{/.}"
		s.end("", s.plan().pending()...)
		testbed.WriteFile(t, filepath.Join(dir, "z/b.zarr/a-new-chunk"), nil, 0o644)
		if again := s.plan().wantPending("b.zarr/(2)").pending(); again[0].Number != 2 {
			t.Errorf("the store that grew is task %d, want its old number", again[0].Number)
		}
	})
}

func TestARowThatNamesADirectory(t *testing.T) {
	t.Parallel()
	files := []string{"g/A.1_v1/A_genomic.fna.gz", "g/A.1_v1/md5.txt", "g/B.38.p14/sub/B_genomic.fna.gz", "g/README"}
	onEachServer(t, files, func(t *testing.T, url, _ string) {
		table := func() *site {
			s := newSite(t).list("# accession\tftp_path", "A\tg/A.1_v1", "B\tg/B.38.p14")
			s.dataset.Base, s.dataset.Columns = url, map[string]string{"url": "ftp_path"}
			s.job.Command = []string{"count", "{accession}", "{ftp_path}"}
			return s
		}
		s := table()
		s.dataset.Include = []string{"*_genomic.fna.gz"}
		tasks := s.plan().wantPending("g/A.1_v1/A_genomic.fna.gz", "g/B.38.p14/sub/B_genomic.fna.gz").pending()
		if last := tasks[1]; last.Columns["accession"] != "B" || last.Files[0].Column != "ftp_path" {
			t.Errorf("a file of the directory has lost its row: %+v", last)
		}
		s = table()
		s.dataset.Dirs = true
		s.plan().wantPending("g/A.1_v1/(2)", "g/B.38.p14/(1)")

		s = newSite(t).list("g/A.1_v1/", "g/README", "g/absent/")
		s.dataset.Base = url
		s.plan().wantPending("g/A.1_v1/A_genomic.fna.gz", "g/A.1_v1/md5.txt", "g/README").wantFailed("line 3: ")
	})
}

func TestAPlainListIsNotAskedAbout(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	counter := &statCounter{Remote: s.remote}
	s.remote = counter
	if asked := counter.during(func() { s.list(numbered("http://h/f%d", 50)...).plan() }); asked != 0 {
		t.Errorf("a list of URLs cost %d requests", asked)
	}
	table := append([]string{"url,note"}, numbered("http://h/f%d,x", 50)...)
	if asked := counter.during(func() { s.list(table...).plan() }); asked != maxSamples {
		t.Errorf("a table of files cost %d requests, want %d", asked, maxSamples)
	}
}

func TestARunsOutputsAreNotItsInputs(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		job     model.JobSpec
		outputs []string
	}{
		"declared":     {model.JobSpec{Command: []string{"sum"}, Stdout: "in/{/}.md5"}, []string{"in/a.fits.md5", "in/notes.txt.md5"}},
		"numbered":     {model.JobSpec{Command: []string{"sum"}, Stdout: "in/out/{#}"}, []string{"in/out/1", "in/out/2"}},
		"an argument":  {model.JobSpec{Command: []string{"plot", "{}", "--to=in/{/.}.png"}}, []string{"in/a.png", "in/notes.png"}},
		"in a script":  {model.JobSpec{Shell: "wc {} >>in/all.log; split {} 'in/{/.}.d/'"}, []string{"in/all.log", "in/a.d/x/1"}},
		"through link": {model.JobSpec{Command: []string{"cp", "{}", "link/{/}.bak"}}, []string{"in/a.fits.bak"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write("in/a.fits", "x")
			s.write("in/notes.txt", "x")
			s.must(os.Symlink("in", filepath.Join(s.dir, "link")))
			s.job.JobSpec, s.job.WorkDir = tc.job, s.dir
			s.sources(s.dir+"/in").plan().wantPendingInAnyOrder("a.fits", "notes.txt")
			for _, output := range append(tc.outputs, "in/.sluice-1f.part", "in/new.png.md5") {
				s.write(output, "x")
			}
			s.restart(nil)
			if _, err := s.try(t.Context(), true, nil); err != nil {
				t.Fatal(err)
			}
			s.wantPendingInAnyOrder("a.fits", "new.png.md5", "notes.txt")
		})
	}
}

func TestDataThatLooksLikeAnOutputIsStillAnInput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("a.fits", "x")
	s.write("a.json", "x")
	s.job.Command, s.job.WorkDir = []string{"reduce", "{}", "{/.}.json"}, s.dir
	s.sources(s.dir).plan().plan().wantPendingInAnyOrder("a.fits", "a.json")
}
