package s3

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/sluice/sluice/transfer/remote"
)

// settings say where a bucket is, and as whom to ask.
type settings struct {
	endpoint   *url.URL
	region     string
	keys       *credentials.Credentials
	credential remote.Credential // for TLS
}

func (d *dialer) settings(u *url.URL) (settings, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return settings{}, err
	}
	env, profile := d.access.Getenv, map[string]string{}
	if !d.access.NoAmbient {
		if profile, _, err = readProfile(); err != nil {
			return settings{}, err
		}
	}
	credential.CA = cmp.Or(env("AWS_CA_BUNDLE"), profile["ca_bundle"], credential.CA)
	s := settings{
		credential: credential,
		region:     cmp.Or(credential.Region, env("AWS_REGION"), env("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"),
		keys:       credentials.NewStaticV4(credential.User, credential.Password, ""), // anonymous if empty
	}
	if credential.User == "" && credential.Endpoint == "" && !d.access.NoAmbient {
		s.keys = d.ambient.shared()
	}
	endpoint := cmp.Or(credential.Endpoint, env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"), profile["endpoint_url"], "https://s3.amazonaws.com")
	s.endpoint, err = url.Parse(endpoint)
	if err != nil || s.endpoint.Scheme != "http" && s.endpoint.Scheme != "https" || strings.Trim(s.endpoint.Path, "/") != "" {
		return s, remote.Errorf(remote.Unusable, "the S3 endpoint is not of the form https://host:port: check AWS_ENDPOINT_URL or the profile")
	}
	return s, nil
}

// readProfile merges the chosen profile's sections of the two standard files.
// Only the default one may be absent.
func readProfile() (values map[string]string, found bool, err error) {
	home, _ := os.UserHomeDir()
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	values = map[string]string{}
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials")),
	} {
		file, err := ini.LoadSources(ini.LoadOptions{Loose: true, InsensitiveKeys: true}, path)
		if err != nil {
			// The parser would quote the line, which may be a key.
			return nil, false, remote.Errorf(remote.Unauthorized, "%s cannot be read as sections of name = value lines", path)
		}
		for _, title := range []string{name, "profile " + name} {
			if section, err := file.GetSection(title); err == nil {
				found = true
				maps.Copy(values, section.KeysHash())
			}
		}
	}
	if !found && name != "default" {
		return nil, false, remote.Errorf(remote.Unauthorized, "AWS_PROFILE names %q, which is in neither ~/.aws/config nor ~/.aws/credentials", name)
	}
	return values, found, nil
}

// keys provides the user's own keys. Unlike the library's chain, it reports a
// source that is broken, and asks no metadata service that was not named.
type keys struct {
	credentials.Expiry
	once  sync.Once
	cache *credentials.Credentials
}

func (k *keys) shared() *credentials.Credentials {
	k.once.Do(func() { k.cache = credentials.New(k) })
	return k.cache
}

func (k *keys) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k *keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	value, err := findKeys(&credentials.CredContext{Client: &http.Client{Timeout: 10 * time.Second}})
	if err != nil {
		return value, remote.Errorf(remote.Unauthorized, "find the S3 credentials: %w", err)
	}
	if value.AccessKeyID == "" {
		value.SignerType = credentials.SignatureAnonymous
	}
	if value.Expiration.IsZero() {
		value.Expiration = time.Now().Add(time.Minute) // a file may be rewritten
	}
	k.SetExpiration(value.Expiration, credentials.DefaultExpiryWindow)
	return value, nil
}

func findKeys(via *credentials.CredContext) (credentials.Value, error) {
	value, _ := new(credentials.EnvAWS).RetrieveWithCredContext(via)
	if (value.AccessKeyID == "") != (value.SecretAccessKey == "") {
		return value, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	if value.AccessKeyID != "" {
		return value, nil
	}
	profile, found, err := readProfile()
	// Amazon's tools take these names in either case, and the library does not.
	if id, secret := profile["aws_access_key_id"], profile["aws_secret_access_key"]; id != "" && secret != "" {
		return credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: profile["aws_session_token"], SignerType: credentials.SignatureV4}, nil
	}
	if found {
		value, err = new(credentials.FileAWSCredentials).RetrieveWithCredContext(via)
	}
	service := os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")
	named := cmp.Or(service, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")) != ""
	if err != nil || value.AccessKeyID != "" || !named {
		return value, err
	}
	return (&credentials.IAM{Endpoint: service}).RetrieveWithCredContext(via)
}
