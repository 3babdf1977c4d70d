package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestDescriptionsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	numbered := func(format string, count int) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, format, n, n+1)
		}
		return text.String()
	}
	const source = `<stage name="n" builtin="simulate"`
	for _, tc := range []struct{ name, body, says string }{
		{"size", strings.Repeat(" ", 1<<20+1-len("<application></application>")), "limit of 1MiB"},
		{"copies of one stage", source + ` copies="1025"/>`, "from 1 to 1024"},
		{"copies in all", source + ` copies="1024"/><stage name="m" builtin="simulate"/>`, "at most 1024 copies"},
		{"stages", numbered(`<stage name="s%d" builtin="merge"><input from="s%d"/></stage>`, 1025), "at most 1024 copies"},
		{"connections", source + ` copies="113"/>
			<stage name="m" builtin="merge" copies="145"><input from="n"/></stage>`, "16384 connections"},
		{"inputs", source + `/><stage name="m" builtin="merge">` + numbered(`<input from="n" output="%d-%d"/>`,
			16385) + `</stage>`, "16384 connections"},
		{"settings that double", `<setting name="s0" default="x"/>` + numbered(`<setting name="s%[2]d" default="${s%[1]d}${s%[1]d}"/>`, 60), "more than 8MiB"},
		{"name", `<stage builtin="simulate" name="` + strings.Repeat("n", 65) + `"/>`, "up to 64 letters"},
		{"CPUs", `<node name="n" cpus="65537"/>`, "from 1 to 65536"},
		{"record size", `<dataset name="d" records="67108865"/>`, "from 1 to 64MiB"},
		{"program", `<stage name="s"><filter src="large"/></stage>`, "limit of 256MiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			u := newUser(t)
			u.writeZeros("large", 256<<20+1)
			u.write("app.xml", "<application>"+tc.body+"</application>")
			u.runCapped(2, "launch", "app.xml").says("app.xml", tc.says)
		})
	}
}

// writeZeros makes a file that takes no space.
func (u *user) writeZeros(name string, size int64) {
	u.t.Helper()
	u.write(name, "")
	if err := os.Truncate(u.path(name), size); err != nil {
		u.t.Fatal(err)
	}
}

func TestRecordsAndMessagesPastALimitFailThePipeline(t *testing.T) {
	t.Parallel()
	const program = `<stage name="s"><program src="stage.sh"/></stage>`
	const started = "#!/bin/sh\nread start; echo '{\"op\":\"done\"}'; read process\n"
	for _, tc := range []struct{ name, body, script, says string }{
		{"a file's line", `<dataset name="d" url="line"/>`, "", "longer than 64MiB"},
		{"a program's record", program, `echo '{"op":"emit","size":67108865}'; cat line`, "longer than 64MiB"},
		{"a message's bytes", program, `echo '{"op":"emit","size":1073741825}'`, "from 0 to 1GiB"},
		{"a message's line", program, `head -c 1048576 line; echo`, "longer than 1MiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			u := newUser(t)
			u.writeZeros("line", 64<<20+1)
			u.write("stage.sh", started+tc.script)
			u.write("app.xml", "<application>"+tc.body+"</application>")
			wantResult(u.runCapped(1, "launch", "app.xml").says(tc.says), "")
		})
	}
}

func TestSoakUntilASilentNodeIsGivenUp(t *testing.T) {
	if testbed.Rounds(0, 1) == 0 {
		t.Skip("it takes over a minute: run `make soak`")
	}
	t.Parallel()
	u := newUser(t)
	u.write("app.xml", `<application><node name="far"/>
		<stage name="s" node="far"><filter command="sh"><arg>-c</arg><arg>sleep 1; kill -STOP $PPID</arg></filter></stage></application>`)
	wantResult(u.runCapped(1, "launch", "app.xml").says("node far failed"), "")
}
