package client

import (
	"context"
	"encoding/json"
)

// Call makes any request of the API, for a caller that passes JSON through as it is. The path
// follows [api.Prefix], and may have a query. The body and the result are nil where there is none.
func (c *Client) Call(ctx context.Context, method, path string, body json.RawMessage) (json.RawMessage, error) {
	if body == nil {
		return call[json.RawMessage](ctx, c, method, path, nil)
	}
	return call[json.RawMessage](ctx, c, method, path, body)
}
