package daemon

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
)

func TestASelfSignedCertificateIsKeptAndCanBePinned(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "sluice.pem")
	for _, host := range []string{"login1", "10.0.0.7"} {
		first, err := loadOrCreateSelfSigned(path, host)
		if err != nil {
			t.Fatal(err)
		}
		again, err := loadOrCreateSelfSigned(path, host)
		if err != nil {
			t.Fatal(err)
		}
		pinned := x509.NewCertPool()
		pinned.AddCert(first.Leaf)
		if _, err := again.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: pinned}); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file is %v, %v", info, err)
	}
}
