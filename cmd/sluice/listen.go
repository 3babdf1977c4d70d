package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web"
	"github.com/sluice/sluice/web/api"
)

// linkLife bounds the use of a run's link if the run is killed before it can revoke it.
const linkLife = model.Duration(7 * 24 * time.Hour)

func (r *runner) addListenFlag(flags *pflag.FlagSet) {
	flags.Var(addressFlag{&r.address}, "listen", "serve the dashboard and the API there, as in 127.0.0.1:7450")
}

type addressFlag struct{ to *configs.Address }

func (addressFlag) Type() string            { return "ADDR" }
func (f addressFlag) String() string        { return string(*f.to) }
func (f addressFlag) Set(text string) error { return f.to.UnmarshalText([]byte(text)) }

// listen takes an address if the user has asked for one, or if pilots need one.
func (r *runner) listen(ctx context.Context) (stop func(), err error) {
	address := r.address
	if address == "" && r.job.Pilots > 0 {
		address = ":0"
	}
	if address == "" {
		_ = os.Remove(filepath.Join(r.site.Dir(), urlFile)) // a killed daemon leaves it
		return func() {}, nil
	}
	if err := r.bind(ctx, web.Options{Warden: &access.Warden{}, Fixed: true}, address, nil); err != nil {
		return nil, err
	}
	if r.address == "" {
		return r.endpoint.close, nil
	}
	key, err := r.endpoint.Keys().Add(ctx, access.NewKey(api.TokenRequest{Grant: api.Grant{Role: api.Admin, Account: "run"}, Lifetime: linkLife}))
	if err != nil {
		r.endpoint.close()
		return nil, err
	}
	r.screen.say("the dashboard is at %s", signInLink(r.endpoint.url, key.Secret))
	return func() {
		r.endpoint.close()
		if err := r.endpoint.Keys().Revoke(context.WithoutCancel(ctx), key.ID); err != nil {
			r.screen.say("the dashboard's link could not be revoked: %v", err)
		}
	}, nil
}
