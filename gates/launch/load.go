// Package launch is the launcher and deployer of GATES applications. [Load]
// checks a description and fetches its code, and [Application.Start] places its
// stages, connects them and adapts them until they end.
package launch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/builtin"
	"github.com/sluice/sluice/model"
)

const maxCode = 256 << 20

// A Library is where the stages of an application come from.
type Library struct {
	// Stages adds to the built-in stages, or replaces some of them.
	Stages map[string]gates.Maker
	// Open reads a description or a program from a path or a URL. Nil reads only paths.
	Open func(ctx context.Context, location string) (io.ReadCloser, error)
}

func (l Library) makers() map[string]gates.Maker {
	makers := builtin.Stages()
	maps.Copy(makers, l.Stages)
	return makers
}

func (l Library) read(ctx context.Context, location string, limit model.Bytes) (data []byte, err error) {
	var file io.ReadCloser
	if l.Open != nil {
		file, err = l.Open(ctx, location)
	} else {
		file, err = os.Open(location)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %dMiB: check that it is the right file", model.Redact(location), limit>>20)
	if local, ok := file.(fs.File); ok {
		if info, err := local.Stat(); err == nil && info.Size() > int64(limit) {
			return nil, tooLarge
		}
	}
	if data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1)); len(data) > int(limit) {
		return nil, tooLarge
	}
	return data, err
}

// An Application is a checked description, with the code of its stages.
type Application struct {
	*app.App
	// Digest changes with the description, its settings and its code.
	Digest model.Digest

	library Library
	code    map[string][]byte // by stage
}

// Load reads the description at location, a path or a URL, and starts nothing.
// Its errors match [model.ErrInvalid].
func Load(ctx context.Context, location string, settings map[string]string, library Library) (*Application, error) {
	text, err := library.read(ctx, location, app.MaxSize)
	if err != nil {
		return nil, model.Invalidf("read the application's description: %w", err)
	}
	described, err := app.Parse(text, location, settings, slices.Sorted(maps.Keys(library.makers())))
	if err != nil {
		return nil, err
	}
	a := &Application{App: described, library: library, code: map[string][]byte{}}
	whole := sha256.New()
	fmt.Fprintf(whole, "%q", text)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(whole, "%q %q", name, model.Redact(settings[name])) // a new password changes nothing
	}
	for _, s := range a.Stages {
		if s.Program != nil && s.Program.Source != "" {
			if a.code[s.Name], err = a.fetchCode(ctx, s.Program); err != nil {
				return nil, a.Errorf(s.Program.Line, "the code of stage %s: %w", s.Name, err)
			}
			fmt.Fprint(whole, s.Program.Digest)
		}
	}
	a.Digest = model.NewDigest(model.SHA256, whole.Sum(nil))
	return a, nil
}

// fetchCode leaves p fit to be sent to the nodes, which have no use for the repository's password.
func (a *Application) fetchCode(ctx context.Context, p *app.Program) ([]byte, error) {
	code, err := a.library.read(ctx, p.Source, maxCode)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(code)
	found, source := model.NewDigest(model.SHA256, sum[:]), model.Redact(p.Source)
	if p.Digest != "" && found != p.Digest {
		return nil, fmt.Errorf("%s has the digest %s, not %s; if you trust the new code, update sha256", source, found, p.Digest)
	}
	p.Source, p.Digest = source, found
	return code, nil
}
