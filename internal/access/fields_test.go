package access

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

// secretLocation has a password, and is at an address that the zero Rules forbid. Nothing connects to it.
const secretLocation = "https://user:hunter2@10.0.0.1/x"

// plainText lists the keys that authors may set whose text is never read as a path, a URL or a secret.
var plainText = []string{
	"name", "datasets", "columns", "include", "exclude", "sidecar", "parameters", "group", "group_by", "window", "shard",
}

// fill gives v a value that is not zero, in which all text is secretLocation.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(secretLocation)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), item)
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// checkEachField sets each field of a spec in turn, so that it also covers those that are added later.
func checkEachField[Spec spec](
	t *testing.T, allowed []string, admit func(Spec) error, redact func(Spec) Spec,
) {
	unseen := slices.Clone(allowed)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Spec]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || key == "-" {
			continue
		}
		unseen = slices.DeleteFunc(unseen, func(other string) bool { return other == key })
		var spec Spec
		fill(reflect.ValueOf(&spec).Elem().FieldByIndex(field.Index))
		hasSecret := func(spec Spec) bool {
			text, _ := json.Marshal(spec)
			return strings.Contains(string(text), "hunter2")
		}
		err := admit(spec)
		switch {
		case !slices.Contains(allowed, key):
			if !errors.Is(err, ErrDenied) || fieldOf(err) != key {
				t.Errorf("%s is not for authors, but got %v", key, err)
			}
		case !hasSecret(spec) || slices.Contains(plainText, key):
			if err != nil {
				t.Errorf("%s is for authors, but got %v", key, err)
			}
		case !errors.Is(err, ErrDenied) || fieldOf(err) != key || hasSecret(redact(spec)):
			t.Errorf("%s is not both held to the rules (%v) and redacted: add it to MapLocations, or to plainText", key, err)
		}
	}
	if len(unseen) > 0 {
		t.Errorf("%q are allowed, but are no keys of the spec", unseen)
	}
}

func TestEveryFieldOfADatasetIsRefusedOrHeldToTheRules(t *testing.T) {
	admit := func(d model.DatasetSpec) error { return new(Rules).CheckDataset("ann", d) }
	checkEachField(t, authorDatasetKeys, admit, model.DatasetSpec.Redacted)
}

func TestEveryFieldOfAJobIsRefusedOrHeldToTheRules(t *testing.T) {
	admit := func(j model.JobSpec) error {
		_, err := new(Rules).AdmitJob("ann", j, "")
		return err
	}
	checkEachField(t, slices.Concat(authorJobKeys, authorLeaseKeys), admit, model.JobSpec.Redacted)
}
