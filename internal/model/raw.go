package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// An object is a JSON object whose values are not decoded.
type object = map[string]json.RawMessage

// A rawChoice has the parts of a response's first choice that go-openai drops.
type rawChoice struct {
	reasoning string // in the field that vLLM and Ollama use
	echo      echo
	// errorBody is an error beside the reply, in the shape of an error response, or nil.
	errorBody []byte
}

// decodeChoice reads a response that go-openai has accepted.
func decodeChoice(body []byte) (c rawChoice) {
	var response struct {
		Error   json.RawMessage
		Choices []struct {
			Error   json.RawMessage
			Message object
		}
	}
	if json.Unmarshal(body, &response) != nil || len(response.Choices) == 0 {
		return c
	}
	choice := response.Choices[0]
	c.echo.message = choice.Message
	_ = json.Unmarshal(choice.Message["reasoning"], &c.reasoning)   // other servers have an object there, or nothing
	_ = json.Unmarshal(choice.Message["tool_calls"], &c.echo.calls) // a reply need not have any
	for _, fields := range c.echo.objects() {
		maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
			return !slices.Contains(echoedFields, name) || string(value) == "null"
		})
	}
	for _, value := range []json.RawMessage{response.Error, choice.Error} {
		if !slices.Contains([]string{"", "null", "{}", `""`, "false"}, string(value)) {
			c.errorBody = fmt.Appendf(nil, `{"error":%s}`, value)
		}
	}
	return c
}

// echoedFields are those of a reply, or of a tool call in it, that a server requires back
// unchanged for the rest of a conversation with tools.
var echoedFields = []string{
	"reasoning_content",                  // DeepSeek, even if it is empty
	"extra_content", "thought_signature", // Gemini
	"reasoning_details",                           // OpenRouter
	"provider_specific_fields", "thinking_blocks", // LiteLLM
}

// An echo holds a reply's echoedFields. They go to the server only, never to a file.
type echo struct {
	message object
	calls   []object
}

// objects returns the fields of the reply, and those of each call.
func (e echo) objects() []object { return append([]object{e.message}, e.calls...) }

// addTo puts the fields into the encoded form of the turn that they came with.
func (e echo) addTo(message map[string]any) {
	add := func(into any, fields object) {
		if into, ok := into.(map[string]any); ok {
			for name, value := range fields {
				into[name] = value
			}
		}
	}
	add(message, e.message)
	calls, _ := message["tool_calls"].([]any)
	for i := range min(len(calls), len(e.calls)) {
		add(calls[i], e.calls[i])
	}
}

// size counts the fields' bytes, which a server may bill as a part of the prompt.
func (e echo) size() (n int) {
	for _, fields := range e.objects() {
		for _, value := range fields {
			n += len(value)
		}
	}
	return n
}
