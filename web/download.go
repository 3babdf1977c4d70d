package web

import (
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/sluice/sluice/internal/outputs"
)

const (
	binaryType = "application/octet-stream"
	// downloadChunk is how much a client must read within replyTimeout.
	downloadChunk = 256 << 10
)

// binaryContent describes the reply of an operation that sends bytes of that media type.
func binaryContent(mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
}

// serveFile answers with a plain file, or with the range of it that was asked for. It closes the file.
func serveFile(ctx huma.Context, file *os.File) {
	defer file.Close()
	r, w := humachi.Unwrap(ctx)
	reply := &downloadWriter{ResponseWriter: w, ctx: ctx}
	info, err := file.Stat()
	if err != nil {
		writeProblem(reply, http.StatusInternalServerError, err.Error())
		return
	}
	// A browser must save the file and never show it, or its scripts would run with the dashboard's session.
	w.Header().Set("Content-Type", binaryType)
	w.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(file.Name())}))
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("ETag", `"`+outputs.Version(info)+`"`)
	http.ServeContent(reply, r, "", info.ModTime(), file)
}

// A downloadWriter lets a reply last for as long as its client goes on reading.
type downloadWriter struct {
	http.ResponseWriter
	ctx huma.Context
}

// WriteHeader goes through huma, so that the log and the metrics have the status.
func (w *downloadWriter) WriteHeader(status int) { w.ctx.SetStatus(status) }

func (w *downloadWriter) extendDeadline() {
	// A writer that has no deadline needs none.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(replyTimeout))
}

func (w *downloadWriter) Write(data []byte) (int, error) {
	w.extendDeadline()
	return w.ResponseWriter.Write(data)
}

// ReadFrom is called by http.ServeContent, with a reader that is limited to the range.
func (w *downloadWriter) ReadFrom(from io.Reader) (sent int64, err error) {
	content, isLimited := from.(*io.LimitedReader)
	if !isLimited {
		return io.Copy(w.ResponseWriter, from)
	}
	for sent < content.N && err == nil {
		w.extendDeadline()
		// The kernel copies a file by itself only if there is no more than one limit around it.
		var n int64
		n, err = io.CopyN(w.ResponseWriter, content.R, min(content.N-sent, downloadChunk))
		sent += n
	}
	return sent, err
}
