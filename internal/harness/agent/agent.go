// Package agent hands a copy of a project to a coding agent, asks it for new
// harnesses, and keeps those that the gate accepts.
package agent

import (
	"context"
	"errors"

	"branchflip/internal/model"
	"branchflip/internal/sandbox"
)

// An Agent edits the files of a task. Nothing that it says about its work is
// believed, and whatever it leaves behind is judged even if it fails.
type Agent interface {
	// Work returns when the agent is done or ctx ends, with what it has used.
	// That is Estimated if the agent has not given a full account.
	Work(ctx context.Context, task Task) (model.Usage, error)
}

// A Task is one round of an agent's work.
type Task struct {
	Dir          string // the working copy, an absolute path
	LogDir       string // for the agent's own output
	Instructions string // the same in every round
	Request      string // what to do now
	// Tools build and check the working copy. They take no arguments.
	Tools []Tool
	// Record adds to the transcript.
	Record func(Entry)

	secrets sandbox.Secrets
}

// A Tool is something that an agent can have done.
type Tool struct {
	model.Tool
	// Run takes a JSON object. The text, or else the error, is for the agent to read.
	Run func(ctx context.Context, arguments string) (string, error)
}

// errLimit ends the work of an agent that has used up its turns or its budget.
var errLimit = errors.New("limit reached")
