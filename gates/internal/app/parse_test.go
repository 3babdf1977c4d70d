package app_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/model"
)

var builtins = []string{"x", "count", "merge", "simulate", "sample", "analyze"}

func parse(body string, settings map[string]string) (*app.App, error) {
	return app.Parse([]byte("<application>\n"+body+"\n</application>"), "dir/app.xml", settings, builtins)
}

func TestFaultsAreRefusedWithTheirLine(t *testing.T) {
	const a = `<stage name="a" builtin="x">`
	// In each body the fault is on the second line, which is the document's third.
	for _, tc := range []struct{ body, want string }{
		{
			a + `<input from="b"/></stage><stage name="b" builtin="x">` + "\n" + `<input from="a"/></stage>`,
			"cycle (a reads b reads a)",
		},
		{a + "\n" + `<input from="a"/></stage>`, "cycle (a reads a)"},
		{a + "\n" + `<input from="c"/></stage>`, `unknown stage "c"; there are a`},
		{"\n" + `<stage name="a" builtin="cuont"/>`, `unknown stage "cuont"; the built-in ones are x, count`},
		{a + "\n" + `<parameter name="p" min="1" max="1"/></stage>`, "empty range"},
		{a + "\n" + `<parameter name="p" min="2" max="1"/></stage>`, "empty range"},
		{a + "\n" + `<parameter name="p" min="0" max="NaN"/></stage>`, `"NaN" is not a number`},
		{a + "\n" + `<parameter name="p" min="0" max="1" initial="2"/></stage>`, "outside the range"},
		{a + "\n" + `<parameter name="p" min="0" max="1" higher="more"/></stage>`, "slower, faster"},
		{a + "\n" + `<parameter name="p" max="1"/></stage>`, `needs min="…"`},
		{a + "</stage>\n" + a + "</stage>", `"a" is taken`},
		{a + "\n" + `<inptu from="a"/></stage>`, "cannot hold <inptu>"},
		{"\n" + `<stage name="a" builtin="x" copys="2"/>`, `no attribute "copys"`},
		{"\n" + `<stage name="a" builtin="x" copies="2" copies="3"/>`, "copies twice"},
		{"\n" + `<stage name="a" builtin="x" copies="0"/>`, "from 1 to 1024"},
		{"\n" + `<stage name="../a" builtin="x"/>`, "cannot be a name"},
		{"\n" + `<stage name="a"/>`, "exactly one of"},
		{"\n" + `<stage name="a" builtin="x" node="far"/>`, `unknown node "far"`},
		{"\n" + `<stage name="a" builtin="x" rate="10Mb/s"/>`, "divide by 8"},
		{"\n" + `<stage name="a" builtin="x" rate="0"/>`, "is nothing"},
		{"\n" + `<stage name="a" builtin="x" rate="${speed}"/>`, "${speed} is not a setting"},
		{"\n" + a + "text</stage>", `holds the text "text"`},
		{"\n" + a + "</stag>", "not well-formed"},
		{`<dataset name="d"/>` + "\n" + `<dataset name="e"/>`, "one <dataset> at most"},
		{"\n" + `<dataset name="d" rate="1MB" deadline="1h"/>`, "keep one"},
		{`<dataset name="d"/>` + a + "\n" + `<input from="d" output="o"/></stage>`, "only its main output"},
		{`<dataset name="d"/>` + a + `<input from="d"/>` + "\n<input from='d'/></stage>", "reads d twice"},
		{`<stage name="a">` + "\n" + `<program src="https://h/a"/></stage>`, "needs sha256"},
		{`<stage name="a">` + "\n" + `<program src="a" sha256="abc"/></stage>`, "64 hex digits"},
		{`<node name="n" hosts="p q"/>` + "\n" + `<stage name="a" builtin="x" node="n" copies="3"/>`, "one for each"},
		{
			"\n" + `<stage name="a" builtin="x" copies="500"/>` +
				`<stage name="b" builtin="x" copies="499"><input from="a"/></stage>`,
			"use fewer copies",
		},
		{"<stage name='a'>\n<python src='s.py'/></stage>", `needs function="…"`},
	} {
		_, err := parse(tc.body, nil)
		if !errors.Is(err, model.ErrInvalid) || !strings.HasPrefix(err.Error(), "dir/app.xml, line 3: ") ||
			!strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s\ngave %v\nwant line 3 and %q", tc.body, err, tc.want)
		}
	}
}

func TestSettingsStayText(t *testing.T) {
	const value = `"/><stage name='b'/>${v} &amp; `
	a, err := parse(`<setting name="v"/><stage name="a">
		<filter src="f.awk"><arg>$1 $${v} ${v}</arg></filter><set name="s" value="${v}"/></stage>`,
		map[string]string{"v": value})
	if err != nil {
		t.Fatal(err)
	}
	if s := a.Stages[0]; len(a.Stages) != 1 || s.Settings["s"] != value || s.Program.Args[0] != "$1 ${v} "+value ||
		s.Program.Source != "dir/f.awk" {
		t.Errorf("stage = %+v, program = %+v", s, s.Program)
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	const body = `<setting name="speed"/><stage name="a" builtin="x" rate="${speed}"/>`
	for name, want := range map[string]string{"speed": `the setting speed: "fast" is not a size`,
		"sped": `no setting "sped"; it has speed`} {
		if _, err := parse(body, map[string]string{name: "fast"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncodings(t *testing.T) {
	document := func(encoding string) string {
		return `<?xml version="1.0" encoding="` + encoding + "\"?>\r\n" + `<application name="café"><dataset name="d"/></application>`
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(document("UTF-16"))
	latin, _ := charmap.Windows1252.NewEncoder().String(document("windows-1252"))
	for _, text := range []string{"\ufeff" + document("utf-8"), utf16, latin} {
		if a, err := app.Parse([]byte(text), "a.xml", nil, nil); err != nil || a.Name != "café" {
			t.Errorf("%q gave %+v, %v", text, a, err)
		}
	}
}

func TestGraph(t *testing.T) {
	a, err := parse(`<node name="n" hosts="p, q"/>
		<stage name="last" builtin="x"><input from="first"/><input from="near" output="o"/></stage>
		<stage name="first" builtin="x" node="n" copies="2"><input from="d"/></stage>
		<dataset name="d"/>
		<stage name="live" builtin="x" node="n" rate="live"/>
		<stage name="near" builtin="x"><input from="live"/></stage>`, nil)
	if err != nil {
		t.Fatal(err)
	}
	g := a.Graph()
	var got []string
	for _, instance := range g.Instances {
		line := fmt.Sprintf("%s@%s%s live=%v", instance.Name, g.Nodes[instance.Node].Name,
			g.Nodes[instance.Node].Host, instance.Live)
		for _, s := range instance.In {
			line += " <" + g.Instances[g.Streams[s].From].Name
		}
		got = append(got, line)
	}
	want := []string{
		"d.1@n.1p live=false", "d.2@n.2q live=false", "first.1@n.1p live=false <d.1", "first.2@n.2q live=false <d.2",
		"live@n.1p live=true", "near@n.1p live=true <live", "last@launcher live=true <first.1 <first.2 <near",
		"(result)@launcher live=true <near <last",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("graph:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// FuzzParse starts from the examples, all of which must load.
func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../../../configs/gates/*.xml")
	if len(examples) == 0 {
		f.Fatal("the examples are missing")
	}
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = app.Parse(text, path, nil, builtins)
		}
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		a, err := app.Parse(text, "a.xml", nil, builtins)
		if err != nil {
			if !errors.Is(err, model.ErrInvalid) {
				t.Errorf("%v is not ErrInvalid", err)
			}
			return
		}
		g := a.Graph()
		for i, instance := range g.Instances[:g.Result()] {
			if len(instance.Out) == 0 {
				t.Errorf("%s leads nowhere", instance.Name)
			}
			for _, s := range instance.Out {
				if g.Streams[s].To <= i {
					t.Errorf("a stream from %s runs backwards", instance.Name)
				}
			}
		}
	})
}
