package lists

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func scriptSample(name, text string, want ...string) sample {
	return sample{name: name, text: text, format: Script, want: want}
}

var scriptSamples = []sample{
	scriptSample("wget lines", "wget -nc ftp://h/a_1.fq.gz\nwget -c -nH -qO b.fq 'http://h/get?id=2&x=1' &\nwget -P d -o log http://h/c.gz\n",
		"ftp://h/a_1.fq.gz", "http://h/get?id=2&x=1 as b.fq", "http://h/c.gz as d/c.gz"),
	scriptSample("curl lines", `#!/bin/sh
set -e
mkdir -p out
curl -C - -L -o a.fits https://h/file/?uri=x/a.fits
curl -sSLo "b c.fits" \
  -e http://h/page --url http://h/2
curl -O http://h/3 --create-dirs --output=s/4 http://h/4
curl -s http://h/5 > five 2> errors
curl -I http://h/probe
curl -o /dev/null -d user=ann http://h/login
echo http://h/help
`, "https://h/file/?uri=x/a.fits as a.fits", "http://h/2 as b c.fits", "http://h/3", "http://h/4 as s/4", "http://h/5 as five"),
	scriptSample("variables and loops", `BASE=${BASE:-http://h/d}
for year in 20{20..21}; do
  [ -f "$year.nc" ] || wget $OPTIONS -O "$HOME/$(date)/t/${year}.nc" "$BASE/$year"
done
names=(x y) urls=(http://h/1 http://h/2)
for ((i = 0; i < ${#urls[@]}; i++)); do nice curl -o "${names[$i]}" "${urls[i]}"; done
`, "http://h/d/2020 as t/2020.nc", "http://h/d/2021 as t/2021.nc", "http://h/1 as x", "http://h/2 as y"),
	scriptSample("functions and directories", `#!/bin/bash
get() { wget -O "$2" "$1" || wget -O "$2" "http://backup/$2"; }
unused() { wget http://h/never; }
(cd s1 && get http://h/1 reads.fq)
get http://h/2 reads.fq
wget -r -np http://h/tree
`, "http://h/1 as s1/reads.fq", "http://h/2 as reads.fq", "http://h/tree/"),
	scriptSample("a here-document read by a function", `#!/bin/bash
fetch() {
  status=$(curl -s -w '%{http_code}' http://h/check | tail -1)
  if command -v curl >/dev/null; then
    while read -r line; do name="${line##*/}"; curl -o "${name%%\?*}" -- $line; done
  else
    while read -r line; do wget -- $line; done
  fi
}
fetch <<'END'
http://h/x/a.hdf?v=1
http://h/y/b.hdf
END
`, "http://h/x/a.hdf?v=1 as a.hdf", "http://h/y/b.hdf as b.hdf"),
	scriptSample("a here-document of names and URLs", `while IFS=, read -r name url; do wget -O "$name" "$url"; done <<END
one.nc,http://h/1
two.nc,http://h/2
END
`, "http://h/1 as one.nc", "http://h/2 as two.nc"),
	scriptSample("here-documents for other programs", `cat > urls <<END
http://h/a
END
wget -i urls
aria2c -i - <<-END
	http://h/b
	  out=c
END
cat <<END
See http://h/help
END
`, "http://h/a", "http://h/b as c"),
	scriptSample("spaces at the ends of lines", "wget -O a \\ \n http://h/1 \nwget -i - <<END \nhttp://h/2 \nEND \n", "http://h/1 as a", "http://h/2"),
	scriptSample("an array that no loop reads", "files=(\n'http://h/a'\n'http://h/b'\n)\nprintf '%s\\n' \"${files[@]}\" | xargs -n1 wget\n",
		"http://h/a", "http://h/b"),
	scriptSample("a string of URLs", "urls=$(cat <<END\nhttp://h/a\nhttp://h/b\nEND\n)\necho \"$urls\" | while read u; do wget $u; done\n",
		"http://h/a", "http://h/b"),
	scriptSample("downloads inside substitutions", `#!/bin/bash
url=http://h/last
get() { url=$1; wget "$url"; }
code=$(curl -w '%{http_code}' -o a.nc http://h/1)
if [[ $(get http://h/2 2>&1) == *saved* ]]; then echo ok; fi
tar xz < <(curl http://h/3.tgz)
version=$(wget -qO- http://h/version) token=$(curl http://h/login)
wget $url
`, "http://h/1 as a.nc", "http://h/2", "http://h/3.tgz", "http://h/last"),
	scriptSample("commands in quotes", `wget http://h/1
bash -c "wget http://h/2"
sbatch --wrap="cd data; curl -O $1"
echo "use wget http://h/3"
`, "http://h/1", `line 2: "wget http://h/2" is a command in quotes`, `line 3: "--wrap=cd data; curl -O …" is a command`),
	scriptSample("how long a value lasts", `u=http://h/1
get() { local u=$1; wget $u; }
[ -f 2 ] || get http://h/2
(u=http://h/other)
wget $u
change() { u=http://h/maybe; }
if [ -n "$1" ]; then change; fi; wget $u/a
u=http://h/old; printf -v u %s http://h/new; wget $u/b
u=http://h/old; unset u; wget $u/c
set -- http://h/3 http://h/4
for u; do wget $u; done
`, "http://h/2", "http://h/1", "line 7: only running", "line 8: only running", "line 9: only running", "http://h/3", "http://h/4"),
	scriptSample("a loop whose counter changes in a function", `#!/bin/bash
n=1 base=http://h
advance() { n=$((n + 1)); }
get() { wget "$base/$1.nc"; advance; }
while true; do get $n || break; done
wget $base/last
`, `line 4: only running the script would tell what "http://h/….nc"`, "http://h/last"),
	scriptSample("a loop that calls a function with locals of its own", `#!/bin/bash
base=http://h
note() { local base=log; shift; echo "$base" "$@"; }
late() { dir=other; local dir; }
get() { until wget "$base/$1"; do note again; done; }
get 1.nc
dir=first
while true; do wget $base/$dir/2.nc; late; done
set -- 3.nc
while true; do wget $base/$1; set -- 4.nc; done
`, "http://h/1.nc", "line 8: only running", "line 10: only running"),
	scriptSample("arguments that are set and shifted", `#!/bin/bash
set -- 1.nc
set -eo pipefail; wget http://h/$1
set +x 2.nc 3.nc 4.nc 5.nc; wget http://h/$1
shift 2; wget http://h/$1
shift 3; wget http://h/$2
shift $(nproc); wget http://h/$1
set 6.nc
while true; do wget http://h/$1; set -u; done
while true; do wget http://h/$1/a; set 7.nc; done
`, "http://h/1.nc", "http://h/2.nc", "http://h/4.nc", "http://h/5.nc", "line 7: only running", "http://h/6.nc", "line 10: only running"),
	scriptSample("a script that shifts its own arguments", `#!/bin/bash
while getopts v option; do :; done
shift $((OPTIND - 1))
for extra; do wget $extra; done
wget http://h/1.nc
`, "http://h/1.nc"),
	scriptSample("curl's own patterns", `curl -O 'http://h/f[08-10].nc'
curl -o '#2_#1.nc' "http://h/get?v={u,v}&y=[2000-2010:10]"
curl -O 'http://[::1]/[a-b]?ids[]=1'
curl -gO 'http://h/[1-2]'
wget 'http://h/[3-4]'
`, "http://h/f08.nc", "http://h/f09.nc", "http://h/f10.nc",
		"http://h/get?v=u&y=2000 as 2000_u.nc", "http://h/get?v=u&y=2010 as 2010_u.nc",
		"http://h/get?v=v&y=2000 as 2000_v.nc", "http://h/get?v=v&y=2010 as 2010_v.nc",
		"http://[::1]/a?ids[]=1", "http://[::1]/b?ids[]=1", "http://h/[1-2]", "http://h/[3-4]"),
	scriptSample("what only running would tell", `#!/bin/bash
for i in $(seq 3); do wget http://h/$i.nc; done
n=1; while [ $n -le 3 ]; do wget http://h/n$n.nc; n=$((n + 1)); done
if [ -n "$1" ]; then v=old; else v=new; fi; wget http://h/$v/a
curl -d id=3 -o x http://h/post
aws s3 cp s3://b/k .
wget -i list.txt
wget http://h/ok
`, `line 2: only running the script would tell what "http://h/….nc"`, "line 3: only running", "line 4: only running",
		"line 5: with -d, this is not a plain download", `line 6: "s3://b/k" is not given to curl or wget`, "http://h/ok", "line 7: only running"),
}

func TestAScriptIsNeverRunAndSeesNothingOutsideIt(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", "hunter2")
	if err := os.WriteFile("secret", []byte("hunter2"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, rows, err := readAll(strings.NewReader(`#!/bin/bash
touch a; echo > b; x=$(touch c); cat <(touch d)
wget "http://h/?$TOKEN" "http://h/?$(<secret)" "http://h/?$(cat secret)"
for f in sec*; do wget http://h/$f; done
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		if shown := describe(row); strings.Contains(shown, "hunter2") || strings.Contains(shown, "secret") {
			t.Errorf("a row is %s", shown)
		}
	}
	if left, _ := os.ReadDir("."); len(left) != 1 {
		t.Errorf("the directory now has %v", left)
	}
}

func TestHostileScriptsEnd(t *testing.T) {
	for name, text := range map[string]string{
		"brackets":   strings.Repeat("( ", 1_000_000),
		"quotes":     strings.Repeat(`"$(`, 1_000_000),
		"arithmetic": "x=$((" + strings.Repeat("1+", 500_000) + "1))",
		"chain":      strings.Repeat(":&&", 500_000) + ":",
		"doubling":   "a=x\nfor i in {1..40}; do a=$a$a; done",
		"recursion":  "f() { f; f; }; f",
	} {
		_, rows, err := readAll(strings.NewReader("#!/bin/sh\n"+text+"\n"), nil)
		if len(rows) > 0 || err != nil && !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s: %d rows, %v", name, len(rows), err)
		}
	}
}

func TestTheLimitsOfScripts(t *testing.T) {
	const download = "wget http://h/a"
	for name, tc := range map[string]struct {
		most   int
		script func(n int) string
	}{
		"levels": {maxNesting, func(n int) string { return strings.Repeat("{ ", n) + download + strings.Repeat("; }", n) }},
		// Each round takes two steps. The loop itself, its last test and the download take three more.
		"steps": {(maxIdleSteps - 3) / 2, func(n int) string { return fmt.Sprintf("for ((i = 0; i < %d; i++)); do :; done\n%s", n, download) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, rows, err := readAll(strings.NewReader("#!/bin/sh\n"+tc.script(tc.most)), nil); err != nil || len(rows) != 1 {
				t.Errorf("at the limit: %d rows, %v", len(rows), err)
			}
			_, _, err := readAll(strings.NewReader("#!/bin/sh\n"+tc.script(tc.most+1)), nil)
			if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "limit") {
				t.Errorf("past the limit: %v", err)
			}
		})
	}
}

func TestAChainOfDownloadsIsNotNested(t *testing.T) {
	downloads := make([]string, 5*maxNesting)
	for i := range downloads {
		downloads[i] = fmt.Sprintf("wget http://h/%d", i)
	}
	_, rows, err := readAll(strings.NewReader(strings.Join(downloads, " &&\n")), nil)
	if err != nil || len(rows) != len(downloads) {
		t.Errorf("got %d rows, want %d: %v", len(rows), len(downloads), err)
	}
}

func TestAScriptCanBeAbandoned(t *testing.T) {
	r, err := Open(strings.NewReader("for i in {1..9}; do wget http://h/$i; done\nwget http://h/z\n"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if row, err := r.Next(); err != nil || describe(row) != "http://h/1" {
		t.Errorf("the first row is %+v, %v", row, err)
	}
	r.Close()
}
