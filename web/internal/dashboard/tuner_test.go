package dashboard

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A real site searches only once space is short and a server has failed, so this API is a stand-in.
func TestTheTunersPageShowsASearch(t *testing.T) {
	search := &model.Search{
		ClosedForm:  0.42,
		Generations: []model.Generation{{Best: 0.41, Mean: 0.44}, {Best: 0.40, Mean: 0.41}},
		Gain:        0.05,
	}
	restAPI := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// One reply serves as the caller, the tuner's status and an empty site.
		_ = json.NewEncoder(w).Encode(struct {
			api.Caller
			model.TunerStatus
		}{api.Caller{Grant: api.Grant{Role: api.Viewer}}, model.TunerStatus{Search: search}})
	})
	for _, adopted := range []bool{true, false} {
		search.Adopted = adopted
		reply := httptest.NewRecorder()
		New(restAPI).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/tuner", nil))
		page := reply.Body.String()
		// An axis from zero would flatten the lines, and would have no tick between 40% and 44%.
		if !strings.Contains(page, "Closed form") || !strings.Contains(page, ">43%</text>") {
			t.Fatalf("the chart is missing, or starts at zero:\n%s", page)
		}
		if strings.Contains(page, "<b>5%</b>") != adopted {
			t.Errorf("with adopted = %v, the page is:\n%s", adopted, page)
		}
	}
}
