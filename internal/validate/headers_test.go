package validate

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestAHeaderThatCannotBeSentIsRefusedAndNotShown(t *testing.T) {
	for _, c := range []struct{ source, header string }{
		{"https://host/", "hush"},
		{"https://host/", "X Key: hush"},
		{"https://host/", "X-Key: hush\r\nX-Other: 1"},
		{"https://host/", "accept-encoding: hush"},
		{"ftp://host/", "X-Key: hush"},
	} {
		spec := model.DatasetSpec{Name: "d", Sources: []string{c.source}, Listing: model.Listing{Headers: []string{c.header}}}
		err := Dataset(spec, 1<<30)
		if refusal, ok := errors.AsType[*model.FieldError](err); !ok || refusal.Field != "headers" || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
