// Package mcpserver offers a workbench to a coding agent as tools of the Model Context Protocol.
package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"branchflip/internal/campaign"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/version"
	"branchflip/questions"
)

const instructions = `These tools help you write inputs that take a fuzz target into code that its corpus does not reach.
Call list_blockers, and read_question on one of them. Use read_source for more context. Call try_input with the
blocker's id until its status is "inverted", and then add_seed. A new seed uncovers new blockers, so list them again.
Where an input needs lengths or checksums, write it as a Python program.`

const defaultBlockers, mostBlockers = 10, 100

type blockersArgs struct {
	Limit    int    `json:"limit,omitempty" jsonschema:"how many to list, 10 by default and 100 at most"`
	Function string `json:"function,omitempty" jsonschema:"list only those in this function, or on the way to it if no input enters it"`
	At       string `json:"at,omitempty" jsonschema:"list only those at FILE:LINE or FILE:FIRST-LAST, or on the way there"`
	Diff     string `json:"diff,omitempty" jsonschema:"list only those in the lines changed since this git revision, or on the way there"`
}

type questionArgs struct {
	ID string `json:"id" jsonschema:"a blocker's id"`
}

type sourceArgs struct {
	File     string `json:"file,omitempty" jsonschema:"a source file's path, or the end of it"`
	Function string `json:"function,omitempty" jsonschema:"a function's name, in place of a file and lines"`
	First    int    `json:"first_line,omitempty"`
	Last     int    `json:"last_line,omitempty"`
}

type inputArgs struct {
	Text     string `json:"input" jsonschema:"the input, or a Python program that writes it to standard output"`
	Encoding string `json:"encoding,omitempty" jsonschema:"text (the default), hex, base64, or python with the standard library only"`
	ID       string `json:"id,omitempty" jsonschema:"the id of the blocker that the input is meant to flip"`
}

// Serve answers a client on standard input and output, until that or ctx ends.
func Serve(ctx context.Context, w *campaign.Workbench) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "branchflip", Version: version.Number}, &mcp.ServerOptions{Instructions: instructions})
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	adds := &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}

	mcp.AddTool(server, &mcp.Tool{
		Name: "list_blockers", Annotations: reads,
		Description: "List conditions that inputs reach but that never had the outcome `want`, best first. `unlocks` counts the uncovered code behind each.",
	}, func(ctx context.Context, _ *mcp.CallToolRequest, args blockersArgs) (*mcp.CallToolResult, campaign.Blockers, error) {
		aim := project.Aim{Functions: listOf(args.Function), At: listOf(args.At), Diff: args.Diff}
		list, err := w.Blockers(ctx, aim, min(cmp.Or(max(args.Limit, 0), defaultBlockers), mostBlockers))
		return structured(list, err)
	})
	mcp.AddTool(server, &mcp.Tool{
		Name: "read_question", Annotations: reads,
		Description: "Show a blocker in full: a seed that reaches it, the code that this runs on the way, and the definitions that matter.",
	}, func(ctx context.Context, _ *mcp.CallToolRequest, args questionArgs) (*mcp.CallToolResult, any, error) {
		q, err := w.Question(ctx, args.ID)
		if err != nil {
			return nil, nil, err
		}
		return text(promptOf(q)), nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{
		Name: "read_source", Annotations: reads,
		Description: "Show a function, or up to 400 lines of a file, with how often the inputs so far ran each line and the outcomes that they never had.",
	}, func(ctx context.Context, _ *mcp.CallToolRequest, args sourceArgs) (*mcp.CallToolResult, any, error) {
		source, err := w.Source(ctx, args.File, args.Function, args.First, args.Last)
		return text(source), nil, err
	})
	try := func(keep bool) mcp.ToolHandlerFor[inputArgs, campaign.Trial] {
		return func(ctx context.Context, _ *mcp.CallToolRequest, args inputArgs) (*mcp.CallToolResult, campaign.Trial, error) {
			return structured(w.Try(ctx, campaign.Offer(args), keep))
		}
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: "try_input", Annotations: adds,
		Description: "Run an input in a sandbox, without keeping it. Says what coverage it would add and where the run ended; with an id, also how close it came.",
	}, try(false))
	mcp.AddTool(server, &mcp.Tool{
		Name: "add_seed", Annotations: adds,
		Description: "Run an input as try_input does. If it adds coverage, save it as a seed and hand it to the fuzzer, if one is running.",
	}, try(true))
	return server.Run(ctx, &mcp.StdioTransport{})
}

func listOf(item string) []string {
	if item == "" {
		return nil
	}
	return []string{item}
}

func text(content string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: content}}}
}

// structured gives a result its text too, since the SDK's own would write a condition's < and & as escapes.
func structured[T any](result T, err error) (*mcp.CallToolResult, T, error) {
	var line strings.Builder
	err = cmp.Or(err, store.EncodeLine(&line, result))
	return text(line.String()), result, err
}

// promptOf leaves out the system message, which is about the tags of an answer.
func promptOf(q *questions.Question) string {
	return fmt.Sprintf("%s\n\nIn place of an <answer>, pass your input to try_input with the id %s.", q.Prompt[len(q.Prompt)-1].Content, q.ID)
}
