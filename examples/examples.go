// Package examples holds the files of the bundled demo.
package examples

import "embed"

// Demo has demo/interp.c and its seeds in demo/corpus.
//
//go:embed demo
var Demo embed.FS
