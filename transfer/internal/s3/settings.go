package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/smithy-go/logging"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	defaultRegion   = "us-east-1"
	// rereadKeys is how long keys with no stated end are kept, since their file may be rewritten.
	rereadKeys = time.Minute
	// renewEarly is how long before their end keys are renewed.
	renewEarly = time.Minute
)

// settings say where a bucket is, and as whom to ask.
type settings struct {
	endpoint   *url.URL
	region     string
	credential remote.Credential
	// usersKeys says that the keys come from the user's AWS configuration, and not from credential.
	usersKeys     bool
	requesterPays bool
	restore       model.RestoreTier
}

// pathPrefix is what comes before the bucket in each request's path.
func (s settings) pathPrefix() string { return strings.TrimRight(s.endpoint.Path, "/") }

func (d *dialer) settings(ctx context.Context, u *url.URL) (settings, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return settings{}, err
	}
	user := new(awsConfig)
	if !d.access.NoAmbient {
		if user, err = d.user.load(ctx); err != nil {
			return settings{}, err
		}
	}
	credential.CA = cmp.Or(user.caBundle, credential.CA)
	s := settings{
		credential: credential,
		region:     cmp.Or(credential.Region, user.region, defaultRegion),
		restore:    cmp.Or(credential.Restore, d.access.Restore),
		usersKeys:  credential.User == "" && credential.Endpoint == "" && !d.access.NoAmbient,
		requesterPays: credential.RequesterPays || d.access.RequesterPays ||
			strings.EqualFold(d.access.Getenv("AWS_REQUEST_PAYER"), "requester"),
	}
	s.endpoint, err = url.Parse(cmp.Or(credential.Endpoint, user.endpoint, defaultEndpoint))
	isHTTP := err == nil && (s.endpoint.Scheme == "http" || s.endpoint.Scheme == "https")
	if !isHTTP || s.endpoint.Host == "" {
		return s, remote.Errorf(remote.Unusable,
			"the S3 endpoint is not of the form https://host:port or https://host:port/path: check AWS_ENDPOINT_URL or the profile")
	}
	return s, nil
}

// A userConfig is the user's AWS variables and files, as the AWS SDK reads them. It is safe for concurrent use.
type userConfig struct {
	mu      sync.Mutex
	current *awsConfig
	// hadKeys says that keys have been found before, so that a failure to find them may pass.
	hadKeys atomic.Bool
}

// An awsConfig is one reading of them.
type awsConfig struct {
	endpoint, region, caBundle string
	provider                   aws.CredentialsProvider // nil if no source of keys is named
	loadedAt                   time.Time
}

func (u *userConfig) load(ctx context.Context) (_ *awsConfig, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.current == nil {
		if u.current, err = loadAWSConfig(ctx); err != nil {
			return nil, u.failure(err)
		}
	}
	return u.current, nil
}

// forget has the files read again for the next request.
func (u *userConfig) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.current = nil
}

// keys returns the keys to sign with now, which are empty if the user has none.
func (u *userConfig) keys(ctx context.Context) (aws.Credentials, error) {
	loaded, err := u.load(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	if loaded.provider == nil {
		if u.hadKeys.Load() {
			u.forget()
			return aws.Credentials{}, u.failure(errors.New("they have gone from ~/.aws"))
		}
		return aws.Credentials{}, nil
	}
	keys, err := loaded.provider.Retrieve(ctx)
	if err != nil || !keys.CanExpire && time.Since(loaded.loadedAt) > rereadKeys {
		u.forget()
	}
	if ctx.Err() != nil {
		return keys, context.Cause(ctx)
	}
	if err != nil {
		return keys, u.failure(err)
	}
	u.hadKeys.Store(true)
	return keys, nil
}

func (u *userConfig) failure(err error) error {
	kind := remote.Unauthorized
	if u.hadKeys.Load() {
		kind = remote.Expired
	}
	// The SDK quotes whatever a credential_process has printed, which may hold a key.
	text, _, _ := strings.Cut(err.Error(), " process output")
	return remote.Errorf(kind, "find the S3 credentials: %s", text)
}

func loadAWSConfig(ctx context.Context) (*awsConfig, error) {
	env, err := config.NewEnvConfig()
	if err != nil {
		return nil, err
	}
	if !env.Credentials.HasKeys() && os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") != "" {
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	configFile, closeConfig := withoutBOM(cmp.Or(env.SharedConfigFile, config.DefaultSharedConfigFilename()))
	defer closeConfig()
	keysFile, closeKeys := withoutBOM(cmp.Or(env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename()))
	defer closeKeys()
	sdk, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigFiles([]string{configFile}),
		config.WithSharedCredentialsFiles([]string{keysFile}),
		config.WithDefaultRegion(defaultRegion),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly }))
	if _, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return nil, fmt.Errorf("AWS_PROFILE names %q, which is in neither ~/.aws/config nor ~/.aws/credentials",
			env.SharedConfigProfile)
	}
	if err != nil {
		return nil, err
	}
	var profile config.SharedConfig
	for _, source := range sdk.ConfigSources {
		if shared, ok := source.(config.SharedConfig); ok {
			profile = shared
		}
	}
	loaded := &awsConfig{
		region:   sdk.Region,
		caBundle: cmp.Or(env.CustomCABundle, profile.CustomCABundle),
		provider: sdk.Credentials,
		loadedAt: time.Now(),
	}
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, sdk.ConfigSources); !ignore {
		fromEnv, _, _ := env.GetServiceBaseEndpoint(ctx, "S3")
		fromProfile, _, _ := profile.GetServiceBaseEndpoint(ctx, "S3")
		loaded.endpoint = cmp.Or(fromEnv, env.BaseEndpoint, fromProfile, profile.BaseEndpoint)
	}
	// The SDK's last resort is the instance's metadata service. Away from EC2 that
	// would cost every anonymous run a timeout, so it is asked only if it has been named.
	named := cmp.Or(env.EC2IMDSEndpoint, profile.EC2IMDSEndpoint, profile.CredentialSource) != ""
	if !named && aws.IsCredentialsProvider(sdk.Credentials, (*ec2rolecreds.Provider)(nil)) {
		loaded.provider = nil
	}
	return loaded, nil
}

// withoutBOM returns a path from which a file can be read once, less any byte order
// mark. The SDK takes only paths, and would pass over the section that follows the mark.
func withoutBOM(path string) (readable string, done func()) {
	content, _ := os.ReadFile(path)
	content, hasMark := bytes.CutPrefix(content, []byte("\ufeff"))
	if !hasMark {
		return path, func() {}
	}
	reader, writer, err := os.Pipe() // A temporary file would put the keys on disk.
	if err != nil {
		return path, func() {}
	}
	go func() {
		_, _ = writer.Write(content)
		writer.Close()
	}()
	return fmt.Sprint("/dev/fd/", reader.Fd()), func() { reader.Close() }
}
