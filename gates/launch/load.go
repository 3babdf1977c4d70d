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
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/builtin"
	"github.com/sluice/sluice/model"
)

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
	tooLarge := fmt.Errorf("%s is larger than the limit of %dMiB: check that it is the right file",
		model.Redact(location), limit>>20)
	if local, ok := file.(fs.File); ok {
		if info, err := local.Stat(); err == nil && info.Size() > int64(limit) {
			return nil, tooLarge
		}
	}
	data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > int(limit) {
		return nil, tooLarge
	}
	return data, err
}

// An Application is a checked description, with the code of its stages.
type Application struct {
	Name string
	// Location is the path or URL of the description, without secrets.
	Location string
	// Digest changes with the description, its settings and the code that it ships.
	Digest model.Digest
	// Dataset is nil for an application that reads no files.
	Dataset *Dataset

	app     *app.App
	library Library
	code    map[string]stageCode // by stage
}

// A Dataset is the stage of an application that reads files.
type Dataset struct {
	// URL is empty if the description leaves the files to a job.
	URL string
	// URLSetting names the setting that gives URL, if one does.
	URLSetting string
	// Readers is how many tasks it reads at once.
	Readers int
	// Deadline is zero if there is none.
	Deadline time.Duration
	// WholeFiles says that its stages are given the paths of the files, which must therefore be on disk.
	WholeFiles bool
}

// Load reads the description at location, a path or a URL, and starts nothing.
// Its errors match [model.ErrInvalid].
func Load(ctx context.Context, location string, settings map[string]string, library Library) (*Application, error) {
	text, err := library.read(ctx, location, app.MaxSize)
	if err != nil {
		return nil, model.Invalidf("read the application's description: %w", err)
	}
	parsed, err := app.Parse(text, location, settings, slices.Sorted(maps.Keys(library.makers())))
	if err != nil {
		return nil, err
	}
	a := &Application{
		Name: parsed.Name, Location: parsed.Location,
		app: parsed, library: library, code: map[string]stageCode{},
	}
	if s := parsed.Dataset(); s != nil {
		a.Dataset = &Dataset{
			URL: parsed.Input, URLSetting: parsed.InputSetting,
			Readers: s.Copies, Deadline: s.Dataset.Deadline, WholeFiles: s.Dataset.WholeFiles,
		}
	}

	// Checkpoints store the digest, so a change to what is hashed makes them all start again.
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", text)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		// A new password does not make it another application.
		fmt.Fprintf(hash, "%q %q", name, model.Redact(settings[name]))
	}
	for _, s := range parsed.Stages {
		if s.Program == nil || s.Program.Source == "" {
			continue
		}
		code, err := library.readCode(ctx, s.Program)
		if err != nil {
			return nil, parsed.Errorf(s.Program.Line, "the code of stage %s: %w", s.Name, err)
		}
		a.code[s.Name] = code
		code.writeDigests(hash)
		// The stage is sent to the nodes, which have no use for the repository's password.
		s.Program.Source = model.Redact(s.Program.Source)
	}
	a.Digest = model.NewDigest(model.SHA256, hash.Sum(nil))
	return a, nil
}

// CommandWords returns the commands and arguments of the application's programs.
// Any of them may name code that is not shipped, and so is not covered by Digest.
func (a *Application) CommandWords() []string {
	var words []string
	for _, s := range a.app.Stages {
		if s.Program != nil {
			words = append(words, s.Program.Command)
			words = append(words, s.Program.Args...)
		}
	}
	return words
}
