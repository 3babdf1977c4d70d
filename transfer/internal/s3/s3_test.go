package s3

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// environment replaces the user's AWS_ variables and files. The files are given as "config=…" and "credentials=…".
func environment(t *testing.T, settings ...string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, setting := range settings {
		if name, value, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, value)
		} else {
			testbed.WriteFile(t, filepath.Join(home, ".aws", name), []byte(value), 0o600)
		}
	}
}

func get(t *testing.T, o remote.Options, key string) (string, error) {
	u := &url.URL{Scheme: "s3", Host: testbed.S3Bucket, Path: "/" + key}
	conn, err := New(remote.NewAccess(o)).Dial(t.Context(), u)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	body, err := conn.Open(t.Context(), remote.Request{URL: u, Length: 100})
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	s := testbed.MinIO(t, "MINIO_SITE_REGION=north-1") // which the client has to learn
	s.Write(t, "private", []byte("data"))
	s.Write(t, "public/file", []byte("data"))
	must(t, s.Client.SetBucketPolicy(t.Context(), testbed.S3Bucket, `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::data/public/*"}]}`))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2100-01-01T00:00:00Z"}`, testbed.S3Key, testbed.S3Secret)
	}))
	defer service.Close()

	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId>
			<SecretAccessKey>%s</SecretAccessKey><SessionToken/><Expiration>2100-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, testbed.S3Key, testbed.S3Secret)
	}))
	defer sts.Close()
	printed := testbed.WriteFile(t, filepath.Join(t.TempDir(), "two words"),
		fmt.Appendf(nil, `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q}`, testbed.S3Key, testbed.S3Secret), 0o600)

	const foreignKeys = "aws_access_key_id = other\naws_secret_access_key = hush\n"
	endpoint := "AWS_ENDPOINT_URL=http://" + s.Address
	keys := "AWS_ACCESS_KEY_ID = " + testbed.S3Key + "\r\naws_secret_access_key=" + testbed.S3Secret + "\r\n"
	for name, c := range map[string]struct {
		settings     []string
		key, refusal string
	}{
		"variables":        {testbed.S3Env(s.Address), "private", ""},
		"default profile":  {[]string{endpoint, "credentials=\ufeff[default]\r\n" + keys}, "private", ""},
		"named profile":    {[]string{"AWS_PROFILE=lab", "credentials=[lab]\n" + keys, "config=[profile lab]\ns3 =\n  max_queue_size = 9\nendpoint_url = http://" + s.Address}, "private", ""},
		"named service":    {[]string{endpoint, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + service.URL}, "private", ""},
		"public":           {[]string{endpoint}, "public/file", ""},
		"none":             {[]string{endpoint}, "private", "a private bucket needs"},
		"wrong secret":     {append(testbed.S3Env(s.Address), "AWS_SECRET_ACCESS_KEY=hush"), "private", "check AWS_ACCESS_KEY_ID"},
		"half a pair":      {[]string{endpoint, "AWS_SECRET_ACCESS_KEY=hush"}, "private", "set both"},
		"misspelt profile": {[]string{endpoint, "AWS_PROFILE=lba", "credentials=[lab]\n" + keys}, "private", `"lba"`},
		"broken file":      {[]string{endpoint, "credentials=[default]\nhush\n"}, "private", "a private bucket needs"},
		"service endpoint": {[]string{"credentials=[default]\n" + keys,
			"config=[default]\nservices = lab\n[services lab]\ns3 =\n  endpoint_url = http://" + s.Address}, "private", ""},
		"process":        {[]string{endpoint, "config=[default]\ncredential_process = cat \"" + printed + "\""}, "private", ""},
		"broken process": {[]string{endpoint, "config=[default]\ncredential_process = echo hush"}, "private", "find the S3 credentials"},
		"role": {[]string{endpoint, "AWS_ENDPOINT_URL_STS=" + sts.URL, "AWS_PROFILE=role", "credentials=[lab]\n" + foreignKeys,
			"config=[profile role]\nrole_arn = arn:aws:iam::1:role/reader\nsource_profile = lab"}, "private", ""},
		"another store's keys": {[]string{endpoint, "credentials=[default]\n" + foreignKeys}, "public/file", ""},
		"and nothing public":   {[]string{endpoint, "credentials=[default]\n" + foreignKeys}, "private", "check AWS_ACCESS_KEY_ID"},
	} {
		t.Run(name, func(t *testing.T) {
			environment(t, c.settings...)
			got, err := get(t, remote.Options{}, c.key)
			if c.refusal == "" && got != "data" ||
				c.refusal != "" && (!remote.Is(err, remote.Unauthorized) || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hush")) {
				t.Errorf("got %q, %v; want the refusal %q", got, err, c.refusal)
			}
		})
	}
	t.Run("not the daemon's", func(t *testing.T) {
		environment(t, testbed.S3Env(s.Address)...)
		account := remote.Options{NoAmbient: true, Credentials: []remote.Credential{{Origin: s.URL, Endpoint: "http://" + s.Address}}}
		if got, err := get(t, account, "private"); !remote.Is(err, remote.Unauthorized) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// Amazon allows such keys, and MinIO does not.
func TestAKeyThatIsNoPathFailsTheListing(t *testing.T) {
	for _, entry := range []string{
		"<CommonPrefixes><Prefix>set//</Prefix></CommonPrefixes>", "<CommonPrefixes><Prefix>set/../</Prefix></CommonPrefixes>", "<Contents><Key>set/..</Key></Contents>",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<ListBucketResult>", entry, "</ListBucketResult>")
		}))
		defer server.Close()
		u := &url.URL{Scheme: "s3", Host: testbed.S3Bucket, Path: "/set/"}
		conn, err := door(server.Listener.Addr().String(), testbed.S3Secret).Dialer.Dial(t.Context(), u)
		must(t, err)
		defer conn.Close()
		if err := conn.List(t.Context(), u, func(remote.Entry) error { return nil }); !strings.Contains(fmt.Sprint(err), "`lists`") {
			t.Errorf("%s gave %v", entry, err)
		}
	}
}
