package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
)

func (r *runner) addListenFlag(flags *pflag.FlagSet) {
	flags.Var(addressFlag{&r.address}, "listen", "serve the dashboard and the API there, as in 127.0.0.1:7450")
}

type addressFlag struct{ to *configs.Address }

func (addressFlag) Type() string            { return "ADDR" }
func (f addressFlag) String() string        { return string(*f.to) }
func (f addressFlag) Set(text string) error { return f.to.UnmarshalText([]byte(text)) }

// openSite opens the run's site. It gets an endpoint if the user has asked for one, or if workers need one.
func (r *runner) openSite(ctx context.Context) (closeSite func() error, err error) {
	address := r.address
	if address == "" && (r.job.Pilots > 0 || r.job.UsesNodes()) {
		address = ":0"
	}
	if address == "" {
		if r.site, err = sluice.Open(ctx, r.options); err != nil {
			return nil, err
		}
		daemon.RemoveURL(r.site.Dir())
		return r.site.Close, nil
	}

	if r.endpoint, err = daemon.OpenForRun(ctx, r.options, address); err != nil {
		return nil, err
	}
	r.site = r.endpoint.Site()
	if r.address != "" {
		link, err := r.endpoint.NewSignInLink(ctx)
		if err != nil {
			return nil, errors.Join(err, r.endpoint.Close())
		}
		r.screen.say("the dashboard is at %s", link)
	}
	return r.endpoint.Close, nil
}
