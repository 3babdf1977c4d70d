package validate

import (
	"net/textproto"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/model"
)

// reservedHeaders decide which bytes of a file arrive, or how a request is framed.
var reservedHeaders = []string{
	"Accept-Encoding", "Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	"Host", "Connection", "Content-Length", "Transfer-Encoding", "Expect", "Upgrade", "Te", "Depth",
}

// headers checks a dataset's headers. Its errors never quote a value, which may be a secret.
func headers(d model.DatasetSpec) error {
	for i, header := range d.Headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return model.FieldErrorf("headers", "entry %d of `headers` is not one line of the form Name: value", i+1)
		}
		if slices.Contains(reservedHeaders, textproto.CanonicalMIMEHeaderKey(name)) {
			return model.FieldErrorf("headers", "Sluice sets %q itself: leave it out of `headers`", name)
		}
	}
	if len(d.Headers) > 0 && len(d.HeaderLocations()) == 0 {
		return model.FieldErrorf("headers",
			"`headers` goes only to an HTTP server that you name: give its URL as a source, or as `base`")
	}
	return nil
}
