package command_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

func attempt(names ...string) executor.Attempt {
	a := executor.Attempt{Slot: 3, With: map[string]string{"ref": "/stage/ref.fa"}, Scratch: func() (string, error) { return "/scratch", nil }}
	a.Task.Number, a.Task.Key = 7, "k"
	for _, name := range names {
		a.Inputs = append(a.Inputs, "/stage/"+name)
		a.Task.Files = append(a.Task.Files, model.File{Path: "sub/" + name, URLs: []model.URL{"ftp://me:secret@host/sub/f?token=secret"}})
	}
	return a
}

func expand(t *testing.T, spec model.JobSpec, a executor.Attempt) command.Invocation {
	t.Helper()
	template, err := command.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	run, err := template.Expand(a)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestPlaceholders(t *testing.T) {
	for _, tc := range []struct{ files, words, want string }{
		{"a.tar.gz", "{} {.} {/} {//} {/.}", "/stage/a.tar.gz /stage/a.tar a.tar.gz /stage a.tar"},
		{"a.b.tar.gz", "{..} {/..} {path..} {...}", "/stage/a.b a.b sub/a.b {...}"},
		{"a.x", "{#} {%} {epoch} {key} {scratch} {path} {path.} {path//}", "7 3 0 k /scratch sub/a.x sub/a sub"},
		{"a", "{url}", "ftp://me@host/sub/f?token=REDACTED"},
		{"a", "{ref} {ref/.} -q{level} {sample} {sample.}", "/stage/ref.fa ref -q9 s.1 s"},
		{"a.x b.y", "{2} {1/.} -i={/} end", "/stage/b.y a -i=a.x -i=b.y end"},
		{"... .rc ..x", "{/.}", "... .rc ..x"},
		{"a b", "-l", "-l /stage/a /stage/b"},
		{"a", `{print} {a,b} ${1} \{} {{.Name}} {"a":1}`, `{print} {a,b} ${1} \{} {{.Name}} {"a":1} /stage/a`},
		{"a", `{{}} x{{2}} {{keys}} {"f":"{/}"}`, `{} x{2} {keys} {"f":"a"}`},
		{"{#}", "{/}", "{#}"},
		{"a", "{SAMPLE} {mirror} {{other}}", "s.1 ftp://me@a/;ftp://me@b/ {other}"},
	} {
		spec := model.JobSpec{
			Command: strings.Fields("tool " + tc.words),
			With:    map[string]string{"ref": "ftp://host/ref.fa"}, Parameters: map[string]string{"level": "9"},
		}
		a := attempt(strings.Fields(tc.files)...)
		a.Task.Columns = map[string]string{"sample": "s.1", "url": "ftp://me:secret@host/", "Mirror": "ftp://me:secret@a/;ftp://me:secret@b/"}
		if got := expand(t, spec, a).Args[1:]; !slices.Equal(got, strings.Fields(tc.want)) {
			t.Errorf("%s on %s = %q, want %s", tc.words, tc.files, got, tc.want)
		}
	}
}

func TestSidecarsDirectoriesAndColumnsThatNameFiles(t *testing.T) {
	file := func(path string, role model.Role) model.File {
		return model.File{Path: path, URLs: []model.URL{model.URL("ftp://me:secret@h/" + path)}, Role: role}
	}
	indexed := []model.File{file("a.bam", model.Role{}), file("a.bai", model.Role{Sidecar: true}), file("b.bam", model.Role{})}
	store := []model.File{file("d/s.zarr/t/0", model.Role{Dir: "d/s.zarr"}), file("d/s.zarr/z", model.Role{Dir: "d/s.zarr"})}
	lanes := []model.File{
		file("1/a.fq", model.Role{Column: "r1"}), file("1/b.fq", model.Role{Column: "r2"}),
		file("2/c.fq", model.Role{Column: "r1"}), file("2/d.fq", model.Role{Column: "r2"}),
	}
	for _, tc := range []struct {
		files                        []model.File
		words, stdout, want, written string
	}{
		{indexed, "{} {2/}", "{2/.}", "/stage/a.bam /stage/b.bam b.bam", "b"},
		{store, "{} {path} {url}", "{/.}", "/stage/d/s.zarr d/s.zarr ftp://me@h/d/s.zarr/", "s"},
		{lanes[:1], "{r1} {R1.url} x{r2}", "{r1/.}", "/stage/1/a.fq ftp://me@h/1/a.fq x", "a"},
		{lanes[:1], "{r1/}", "{r1}.txt", "a.fq", "1/a.fq.txt"},
		{lanes, "{r1/} {r1/},{r2/}", "{#}", "a.fq c.fq a.fq,b.fq c.fq,d.fq", "7"},
	} {
		a := attempt()
		a.Task.Files = tc.files
		a.Task.Columns = map[string]string{"r1": "1/a.fq", "r2": ""}
		for _, f := range tc.files {
			a.Inputs = append(a.Inputs, "/stage/"+f.Path)
		}
		run := expand(t, model.JobSpec{Command: strings.Fields("tool " + tc.words), Stdout: tc.stdout}, a)
		if !slices.Equal(run.Args[1:], strings.Fields(tc.want)) || run.Stdout != tc.written {
			t.Errorf("%s > %s = %q > %s, want %s > %s", tc.words, tc.stdout, run.Args[1:], run.Stdout, tc.want, tc.written)
		}
	}
}

func TestColumnsMayDifferBetweenTasks(t *testing.T) {
	template, err := command.Parse(model.JobSpec{Command: []string{"tool", "{Run ID}"}})
	if err != nil {
		t.Fatal(err)
	}
	listed := attempt("f")
	listed.Task.Columns = map[string]string{"Run ID": "r 1"}
	for range 2 {
		with, _ := template.Expand(listed)
		without, _ := template.Expand(attempt("f"))
		if with.Shown != "tool 'r 1'" || without.Shown != "tool '{Run ID}' /stage/f" {
			t.Errorf("got %s and %s", with.Shown, without.Shown)
		}
	}
}

func TestRefusals(t *testing.T) {
	words := func(line string) model.JobSpec { return model.JobSpec{Command: strings.Split(line, ",")} }
	for _, tc := range []struct {
		spec model.JobSpec
		want string
	}{
		{model.JobSpec{}, "give either"},
		{words("cat,{./}"), "did you mean {/.}?"},
		{words("cat,{ }"), "did you mean {}?"},
		{words("cat,{0}"), "did you mean {1}?"},
		{words("cat,{URL}"), "did you mean {url}?"},
		{words("cat,{ptah.}"), "did you mean {path.}?"},
		{words("cat,{smple}"), "did you mean {sample}?"},
		{words("cat,{tissue}"), `columns are ["sample" "id"]`},
		{model.JobSpec{Shell: "cat", Stdout: "{print}.txt"}, "neither a placeholder nor a column"},
		{words("cp,{},{out}/"), "needs `upload_to`"},
		{words("{},x"), "cannot be a placeholder"},
		{words("zcat {} | wc"), "`shell`"},
		{words("LANG=C,sort"), "put env before it"},
		{words("cat,a\x00"), "NUL"},
		{model.JobSpec{Shell: "cat '{}"}, "not valid shell"},
		{model.JobSpec{Shell: "{} --version"}, "would be run"},
		{model.JobSpec{Shell: "eval cat {}"}, "would be run"},
		{model.JobSpec{Shell: "nice bash -c 'cat {sample}'"}, "would be run"},
		{model.JobSpec{Shell: "cat <<'E'\n{}\nE"}, "would not expand"},
		{model.JobSpec{Shell: "cat", With: map[string]string{"url": "x"}}, "is taken"},
		{model.JobSpec{Shell: "cat", Stdout: "{}.txt"}, "cannot use {}"},
		{model.JobSpec{Shell: "cat", Stdout: "{scratch}/x"}, "cannot use {scratch}"},
		{words("sort,-o,{output},{}"), "needs `output`"},
		{model.JobSpec{Shell: "sort {}", Output: []string{"x"}}, "never uses {output}"},
		{model.JobSpec{Shell: "sort -o {output}", Output: []string{"x", "y"}}, "two outputs are called"},
		{model.JobSpec{Shell: "sort -o {url}", Output: []string{"url=x"}}, "is taken"},
		{model.JobSpec{Shell: "sort -o {a}", Output: []string{"a="}}, "is empty"},
		{model.JobSpec{Shell: "sort -o {a}", Output: []string{"a=x"}, Stderr: "{a}.log"}, "cannot use {a}"},
		{model.JobSpec{Shell: "{output}", Output: []string{"{/}"}}, "would be run"},
	} {
		template, err := command.Parse(tc.spec)
		if err == nil {
			err = template.Check([]string{"sample", "id"})
		}
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q %q: got %v, want %q", tc.spec.Command, tc.spec.Shell, err, tc.want)
		}
	}
}

func TestOutput(t *testing.T) {
	for _, tc := range []struct{ stdout, files, cell, want string }{
		{"out/{/.}.txt", "a.gz", "", "/work/out/a.txt"},
		{"/abs/{path}", "a.gz", "", "/abs/sub/a.gz"},
		{"../{cell}/{#}", "a", "x/y", "/x/y/7"},
		{"{2/}", "a b", "", "/work/b"},
		{"{out}/{/}", "a", "", "{out}/a"},
		{"{/}", "a b", "", "each of the task's 2 inputs"},
		{"{2/}", "a", "", "needs 2 files"},
		{"out/", "a", "", "is a folder"},
		{"out/{cell}", "a", "../x", "no file inside"},
		{"out/{cell}", "a", "", "no file inside"},
		{"out/.{cell}/x", "a", ".", "no file inside"},
		{"{cell}", "a", "/etc/passwd", "no file inside"},
	} {
		spec := model.JobSpec{Command: []string{"cat"}, Stdout: tc.stdout, WorkDir: "/work", Upload: model.Upload{UploadTo: "ftp://host/"}}
		template, err := command.Parse(spec)
		if err != nil {
			t.Fatal(err)
		}
		task := attempt(strings.Fields(tc.files)...).Task
		task.Columns = map[string]string{"cell": tc.cell}
		got, err := template.Outputs(task)
		if err == nil && got[0].Path != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s with %q = %v, %v; want %s", tc.stdout, tc.cell, got, err, tc.want)
		}
	}
}

func TestDeclaredOutputsKeepTheirNamesAndNeighbours(t *testing.T) {
	spec := model.JobSpec{
		Command: []string{"tool", "{output}", "{index}", "{qc}"}, WorkDir: "/work",
		Output: []string{"out/{/.}.bam", "index=out/{/.}.bai", "qc=reports/k={#}/"},
	}
	run := expand(t, spec, attempt("a.sam"))
	for i, want := range []string{"/work/out/a.bam", "/work/out/a.bai", "/work/reports/k=7"} {
		got := run.Outputs[i]
		sameName := filepath.Base(got.Temporary) == filepath.Base(want)
		justBelow := filepath.Dir(filepath.Dir(got.Temporary)) == filepath.Dir(want)
		if got.Path != want || run.Args[i+1] != got.Temporary || !sameName || !justBelow || got.IsDir != (i == 2) {
			t.Errorf("got %+v and the argument %q for %s", got, run.Args[i+1], want)
		}
	}
	if filepath.Dir(run.Args[1]) != filepath.Dir(run.Args[2]) {
		t.Errorf("%q and %q are not side by side", run.Args[1], run.Args[2])
	}
}

func TestOneTaskCannotWriteAFileTwice(t *testing.T) {
	template, err := command.Parse(model.JobSpec{Shell: "cat", Stdout: "out/{/}", Stderr: "./out/{/.}.txt"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := template.Outputs(attempt("a.txt").Task); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestOutIsMadeUnderScratch(t *testing.T) {
	scratch, a := t.TempDir(), attempt("f")
	a.Scratch = func() (string, error) { return scratch, nil }
	run := expand(t, model.JobSpec{Command: []string{"ls", "{out}"}, Stdout: "{out}/{/}", Upload: model.Upload{UploadTo: "ftp://host/"}}, a)
	made, _ := filepath.Glob(scratch + "/*")
	if !slices.Equal(made, run.Args[1:]) || run.Stdout != scratch+"/out/f" {
		t.Errorf("made %q for %+v", made, run)
	}
}

// Whatever the template, a value changes no script, and leads no output out of its folder.
func FuzzTemplate(f *testing.F) {
	for _, script := range []string{`cat {} | wc`, `echo "{/}" '{c}' $(({#}))`, "cat <<E\n{1.}\nE", "{{}}{ {c", "a=({c}) `b {}` ${x/{c}/{}}"} {
		f.Add(script, "../$(x)")
	}
	f.Fuzz(func(t *testing.T, written, value string) {
		plain, odd := attempt("1"), attempt("2")
		plain.Task.Columns, odd.Task.Columns = map[string]string{"c": "1"}, map[string]string{"c": value}
		if template, err := command.Parse(model.JobSpec{Shell: written}); err == nil {
			want, plainErr := template.Expand(plain)
			got, oddErr := template.Expand(odd)
			if plainErr == nil && oddErr == nil && got.Args[2] != want.Args[2] {
				t.Errorf("the script depends on its values:\n%s\n%s", got.Args[2], want.Args[2])
			}
		} else if !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%v is not marked as invalid", err)
		}
		if template, err := command.Parse(model.JobSpec{Command: []string{"cat"}, Stdout: "/out/{c}" + written}); err == nil {
			if outputs, err := template.Outputs(odd.Task); err == nil && !strings.HasPrefix(outputs[0].Path, "/out/") {
				t.Errorf("the output is %q", outputs[0].Path)
			}
		}
	})
}
