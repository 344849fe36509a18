// Package examples holds the files of the bundled demo and of the example targets.
package examples

import "embed"

// Demo has demo/interp.c and its seeds in demo/corpus.
//
//go:embed demo
var Demo embed.FS

// Targets has NAME/harness.c and the seeds in NAME/corpus for duktape, lua and sqlite.
//
//go:embed duktape lua sqlite
var Targets embed.FS
