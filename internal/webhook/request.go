package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Secret writes a key as the libraries of the Standard Webhooks specification take it.
func Secret(key []byte) string { return "whsec_" + base64.StdEncoding.EncodeToString(key) }

// A payload is the body of a webhook.
type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      jobEnd    `json:"data"`
}

type jobEnd struct {
	Job    string           `json:"job"`
	Owner  string           `json:"owner,omitempty"`
	State  model.JobState   `json:"state"`
	Reason string           `json:"reason,omitempty"`
	Tasks  model.TaskCounts `json:"tasks"`
}

// newRequest signs the message's ID and the time along with the body, so that a receiver can refuse a replay.
func newRequest(ctx context.Context, w store.Webhook, key []byte) (*http.Request, error) {
	end := jobEnd{Job: model.ShortName(w.Job), Owner: w.Owner, State: w.State, Reason: w.Reason, Tasks: w.Tasks}
	body, err := json.Marshal(payload{Type: "job." + string(w.State), Timestamp: w.Finished.UTC(), Data: end})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s.%s.%s", w.Message, now, body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", w.Message)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)))
	return request, nil
}
