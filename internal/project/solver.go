package project

import (
	"branchflip/internal/attempt"
	"branchflip/internal/builtin"
	"branchflip/internal/model"
)

// Solver returns the settings of the solver that given names: the configs' entry for it, if
// there is one, with given laid over it. The dictionaries are files for the built-in solver.
func (s *Selection) Solver(given model.Config, dictionaries []string) (attempt.Config, error) {
	solver := attempt.Config{Model: model.Config{Name: given.Name}}
	for _, path := range dictionaries {
		words, err := builtin.ReadDictionary(path)
		if err != nil {
			return solver, err
		}
		solver.Dictionary = append(solver.Dictionary, words...)
	}
	if given.Name == "" {
		return solver, Usagef("--model is empty: name a model, or builtin")
	} else if solver.IsBuiltin() {
		return solver, nil
	}
	listed, others, err := s.Model(given.Name)
	if err != nil {
		return solver, err
	}
	solver.Model = model.Config(listed).Override(given)
	if err := solver.Model.Validate(); err != nil {
		if listed.Name == "" && len(others) > 0 {
			return solver, Usagef("%w; the config's models are %q", err, others)
		}
		return solver, UsageError{Err: err}
	}
	return solver, nil
}
