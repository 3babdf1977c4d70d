package yamlfile

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

type settings struct {
	Name  string   `yaml:"name"`
	Slots int      `yaml:"slots"`
	Words []string `yaml:"words"`
}

func TestAFieldsTypeDecidesWhatAValueMeans(t *testing.T) {
	var got settings
	file, err := Decode("f", strings.NewReader("---\nname: 007\nslots: '4'\nwords: [1.10, no]\n---\n"), &got)
	if want := (settings{"007", 4, []string{"1.10", "no"}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	if fault := file.Fault("", model.FieldErrorf("slots", "too few")); fault.Error() != "f: line 3: slots: too few" {
		t.Errorf("the fault is %q", fault)
	}
}

func TestEachFaultHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nslot: 1":       `line 2: unknown key "slot"`,
		"name: a\nslots: 010":    `line 2: slots: "010" is not a whole number`,
		"name: a\nwords: b":      "line 2: words: expected a list",
		"words:\n- a\n-\n":       "line 3: words: an item is empty",
		"name: a\nname: b":       "line 2",
		"name: a\n---\nslots: 1": "line 2: a second document",
		"words:\n\t- a":          "it is not YAML: line 2",
	} {
		_, err := Decode("f", strings.NewReader(text), &settings{})
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
