package api

import "time"

// A CredentialRequest is an account's own login for one server. The daemon never shows its secrets again.
type CredentialRequest struct {
	Origin string `json:"origin"`
	// User and Password are also S3's access key and secret key.
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
	Token    string `json:"token,omitempty"`
	// These four hold what their files would.
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	CA          string `json:"ca,omitempty"`
	KnownHosts  string `json:"known_hosts,omitempty"`

	Endpoint      string `json:"endpoint,omitempty"`
	Region        string `json:"region,omitempty"`
	RequesterPays bool   `json:"requester_pays,omitempty"`
}

// A Credential describes a stored login, without any of its values.
type Credential struct {
	Origin string `json:"origin"`
	// Has lists the keys of the request that were set, in alphabetical order.
	Has    []string  `json:"has"`
	Stored time.Time `json:"stored"`
}

// A WebhookSecret signs an account's webhooks. Only the reply that makes it holds it.
type WebhookSecret struct {
	Secret string `json:"secret"`
}
