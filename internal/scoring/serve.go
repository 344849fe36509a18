package scoring

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"branchflip/internal/project"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/internal/triage"
	"branchflip/rewards"
)

// TokenVariable holds the service's bearer token, unless a file does.
const TokenVariable = "BRANCHFLIP_TOKEN"

// Server is the reward service for a selection of targets.
type Server struct {
	Targets   *project.Selection
	Address   string
	TokenFile string
	Options   rewards.ServiceOptions
	// Findings, if set, keeps the answers that crash.
	Findings *triage.Session
}

// Run serves until ctx ends. It calls ready once requests can be sent.
func (s Server) Run(ctx context.Context, ready func(targets []string, address net.Addr)) (err error) {
	if s.Options.Token, err = readToken(s.TokenFile); err != nil {
		return err
	}
	targets, err := s.Targets.All()
	if err != nil {
		return err
	}
	listener, err := s.Options.Listen(s.Address)
	if errors.Is(err, rewards.ErrTokenNeeded) {
		return project.Usagef("%w: set $%s or pass --token-file", err, TokenVariable)
	} else if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	scorer, err := s.Targets.OpenScorer(ctx, targets)
	if err != nil {
		return err
	}
	defer scorer.Close()
	if s.Findings != nil {
		saver, err := s.Findings.NewSaver(ctx, s.Targets, targets, scorer.Targets())
		if err != nil {
			return err
		}
		defer saver.Close()
		s.Options.OnCrash = saver.Save
	}
	service, err := rewards.NewService(scorer.Targets(), s.Options)
	if err != nil {
		return err
	}
	ready(project.TargetNames(targets), listener.Addr())
	return service.Serve(ctx, listener)
}

func readToken(path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv(TokenVariable)), nil
	}
	sandbox.GuardKeyFile(path)
	text, err := store.ReadText(path, 1, "a token")
	if err != nil {
		return "", err
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token and nothing else; make one with: openssl rand -hex 32", path)
	}
	return words[0], nil
}
