package auto

import (
	"context"
	"errors"
	"fmt"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/scaffold"
)

// library is the build of the project's library: as the config spells it, resolved, and where it runs.
type library struct {
	written, recipe builder.Recipe
	dir             string
}

// mend finds commands that work for a library whose own have failed. It tries the project's other build systems, and then the model.
func (r *run) mend(ctx context.Context, lib library, failure *builder.Error) (string, error) {
	others, last := scaffold.OtherBuilds(lib.recipe.Source, lib.recipe.Library), failure
	for _, other := range others {
		r.Notify.Notef("Trying the project's %s build, since the last failed with: %s", other.Kind, last.Cause())
		if err := r.try(ctx, lib, other.Commands, lib.recipe.Contained); err == nil {
			return fmt.Sprintf("%s now has the %s build.", project.ShortPath(r.config), other.Kind), nil
		} else if !errors.As(err, &last) {
			return "", err
		}
	}
	if r.Model != nil {
		return r.repair(ctx, lib, failure)
	}
	if len(others) > 0 {
		r.Notify.Notef("That failed too, with: %s", last.Cause())
		// The log has to be that of the commands in the config.
		if err := r.buildLibrary(ctx, lib); !errors.As(err, &failure) {
			return "", err
		}
	}
	return "", fmt.Errorf("%w\nMend the commands under the key library in %s, or name a model with --model to have it try", failure, project.ShortPath(r.config))
}

func (r *run) buildLibrary(ctx context.Context, lib library) error {
	_, err := builder.Build(ctx, lib.recipe, builder.LibFuzzer, builder.Options{Dir: lib.dir, NoSandbox: r.NoSandbox})
	return err
}

// try builds the library with other commands, and saves them if they work.
func (r *run) try(ctx context.Context, lib library, commands string, contained bool) error {
	lib.recipe.Library, lib.recipe.Contained = commands, contained
	if err := r.buildLibrary(ctx, lib); err != nil {
		return err
	}
	lib.written.Library, lib.written.Contained = commands, contained
	return config.SetBuild(r.config, lib.written)
}
