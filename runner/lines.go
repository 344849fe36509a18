package runner

import "branchflip/llvmcov"

// Cuts returns where calls of a function broke off in this run, for [llvmcov.Function.Lines].
func (r *Result) Cuts(f *llvmcov.Function) []llvmcov.Cut { return r.cuts(f, nil) }
