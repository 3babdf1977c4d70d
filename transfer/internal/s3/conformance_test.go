package s3

import (
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func door(address, secret string) conformance.Door {
	root := "s3://" + testbed.S3Bucket
	credential := remote.Credential{Origin: root, Endpoint: "http://" + address, User: testbed.S3Key, Password: secret}
	return conformance.Door{Dialer: New(remote.NewAccess(remote.Options{NoAmbient: true, Credentials: []remote.Credential{credential}})), Root: root}
}

func TestConformance(t *testing.T) {
	testbed.Slow(t)
	s := testbed.MinIO(t)
	conformance.Run(t, conformance.Subject{
		Door: door(s.Address, testbed.S3Secret), Refused: door(s.Address, "wrong"), Writable: true, Splits: true,
		Store: func(t *testing.T, name string, content []byte) { s.Write(t, name, content) },
		Over: func(t *testing.T, l *link.Link) conformance.Door {
			return door(s.Over(t, l), testbed.S3Secret)
		},
	})
}
