package access

import (
	"net/url"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// CredentialsForUploads is CredentialsFor for an author's uploads. A credential of the
// site's that is not meant for them keeps only what finds and recognises its server.
func (r *Rules) CredentialsForUploads(account string) []remote.Credential {
	usable := r.storedBy(account)
	for _, c := range r.Credentials {
		switch {
		case !c.usableBy(account):
		case c.Uploads:
			usable = append(usable, c.Credential)
		default:
			usable = append(usable, remote.Credential{
				Origin: c.Origin, CA: c.CA, KnownHosts: c.KnownHosts, Endpoint: c.Endpoint, Region: c.Region,
			})
		}
	}
	return usable
}

// checkDeliveries refuses an author's job whose uploads or webhook are sure to be refused later.
func (r *Rules) checkDeliveries(account string, job model.JobSpec) error {
	if account == "" {
		return nil
	}
	if job.Webhook != "" {
		if err := r.CheckLocations(account, job.Webhook); err != nil {
			return &model.FieldError{Field: "webhook", Err: err}
		}
	}
	if job.UploadTo != "" {
		if err := r.checkDestination(account, job.UploadTo); err != nil {
			return &model.FieldError{Field: "upload_to", Err: err}
		}
	}
	return nil
}

func (r *Rules) checkDestination(account, destination string) error {
	u, err := parseLocation(destination)
	if err != nil {
		return err
	}
	if u.Scheme == "file" {
		return Denyf("only an admin may upload to the daemon's own disk: give a server's URL, or download the job's outputs")
	}
	if err := r.For(account).checkURL(u); err != nil {
		return err
	}
	_, hasPassword := u.User.Password()
	if hasPassword || slices.ContainsFunc(r.storedBy(account), func(c remote.Credential) bool { return isFor(c, u) }) {
		return nil
	}
	i := slices.IndexFunc(r.Credentials, func(c Credential) bool { return c.usableBy(account) && isFor(c.Credential, u) })
	if i >= 0 && !r.Credentials[i].Uploads && r.Credentials[i].hasLogin() {
		return Denyf("the site's credential for %s is only for reading: store one of your own, or ask an admin to give it uploads: true",
			remote.Origin(u))
	}
	return nil
}

func isFor(c remote.Credential, u *url.URL) bool {
	return model.URL(c.Origin).Origin() == remote.Origin(u)
}

func (c Credential) hasLogin() bool { return c.Password+c.TokenFile+c.CertFile+c.KeyFile != "" }
