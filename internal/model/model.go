// Package model asks language models for replies, over the OpenAI-compatible
// chat API that local servers and hosted services share.
//
// A [Client] retries, fails over and keeps to a budget, so that callers only
// have to sort what is left by the Err values of this package.
package model

import (
	"errors"

	"branchflip/questions"
)

// A Message is one turn of a conversation. Content must be text: JSON replaces
// invalid UTF-8, so binary data has to be escaped first.
type Message = questions.Message

// A Reply is what a model said.
type Reply struct {
	// Text is where to look for the answer. If the server filed the whole of a
	// finished reply as reasoning, Text repeats Reasoning.
	Text string `json:"text"`
	// Reasoning is set by servers that split it from the text.
	Reasoning string `json:"reasoning,omitempty"`
	// FinishReason is the server's own word; the set is open.
	FinishReason string `json:"finish_reason,omitempty"`
	// Truncated reports that the output limit ended the reply. Text may then be
	// empty or stop mid-answer, which says nothing about the model's formatting.
	Truncated bool `json:"truncated,omitempty"`
	// PromptCut reports that the server seems to have dropped part of the prompt.
	PromptCut bool  `json:"prompt_cut,omitempty"`
	Usage     Usage `json:"usage"`
}

// Usage counts the tokens of one or more replies.
type Usage struct {
	PromptTokens     int     `json:"prompt_tokens"`
	CompletionTokens int     `json:"completion_tokens"`
	CachedTokens     int     `json:"cached_tokens,omitempty"`    // part of PromptTokens
	ReasoningTokens  int     `json:"reasoning_tokens,omitempty"` // part of CompletionTokens
	Cost             float64 `json:"cost,omitempty"`             // at the configured prices
	Estimated        bool    `json:"estimated,omitempty"`        // a server gave no counts
}

// Tokens returns the prompt and completion tokens together.
func (u Usage) Tokens() int { return u.PromptTokens + u.CompletionTokens }

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.PromptTokens += v.PromptTokens
	u.CompletionTokens += v.CompletionTokens
	u.CachedTokens += v.CachedTokens
	u.ReasoningTokens += v.ReasoningTokens
	u.Cost += v.Cost
	u.Estimated = u.Estimated || v.Estimated
}

// An error from [Client.Complete] matches exactly one of these under
// [errors.Is], unless it is the error of the caller's context.
var (
	// ErrConfig means a wrong key, model name, URL or parameter. Every request
	// will fail until the user acts, so stop.
	ErrConfig = errors.New("wrong settings")
	// ErrBudget means that the configured budget, or the account's quota, does
	// not cover the request. Stop asking.
	ErrBudget = errors.New("budget spent")
	// ErrUnavailable means that no endpoint gave a reply. Try again later.
	ErrUnavailable = errors.New("server unavailable")
	// ErrTooLong means that the prompt and the output limit do not fit the
	// model's context. Shorten the prompt or skip it.
	ErrTooLong = errors.New("prompt too long")
	// ErrRejected means that this request got no reply, as when a content filter
	// stops it or the server keeps failing on it. Others may work, so skip it.
	ErrRejected = errors.New("request rejected")
)
