package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/toolchain"
)

// RunQuietly is Run for a tool whose output matters only if it fails. The error then has both ends of that output.
func RunQuietly(ctx context.Context, cmd *exec.Cmd, limits Limits) error {
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	err := Run(ctx, cmd, limits)
	if text := strings.TrimSpace(toolchain.PlainText(output.String())); err != nil && text != "" {
		err = errors.New(clip.Ends(text, 4<<10, "\n...\n"))
	}
	return cmp.Or(ctx.Err(), err)
}
