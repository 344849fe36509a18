package rewards

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// The limits of one request to a Service.
const (
	MaxRequestBytes = 64 << 20
	MaxRequestItems = 4096
)

var errTooManyItems = fmt.Errorf("a request may have %d items: split it", MaxRequestItems)

type scoreRequest struct {
	items  []requestItem
	preset Preset // "" if the request names none
}

// requestItem lacks a field if it was missing or no string.
type requestItem struct {
	GroundTruth *string `json:"ground_truth"`
	Response    *string `json:"response"`
}

// parseRequest reads item by item, so that one of the wrong type spoils no
// other, and so that a body of millions of tiny items is never held.
func parseRequest(body io.Reader) (request scoreRequest, err error) {
	// encoding/json would replace bytes that are not UTF-8, and so have another input run.
	decoder := json.NewDecoder(transform.NewReader(body, textencoding.UTF8Validator))
	if err := expect(decoder, '{'); err != nil {
		return request, err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return request, err
		}
		switch key {
		case "items":
			request.items, err = parseItems(decoder)
		case "preset":
			var name string
			if err = decoder.Decode(&name); err == nil && name != "" {
				request.preset, err = ParsePreset(name)
			}
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return request, err
		}
	}
	if err := expect(decoder, '}'); err != nil {
		return request, err
	}
	// Reading to the end also lets the server notice a client that leaves.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return request, errors.Join(errors.New("there is more after the object"), err)
	}
	if request.items == nil {
		return request, errors.New(`there is no list "items"`)
	}
	return request, nil
}

func parseItems(decoder *json.Decoder) ([]requestItem, error) {
	if err := expect(decoder, '['); err != nil {
		return nil, err
	}
	items := []requestItem{}
	for decoder.More() {
		if len(items) == MaxRequestItems {
			return nil, errTooManyItems
		}
		var item requestItem
		if err := decoder.Decode(&item); errors.As(err, new(*json.UnmarshalTypeError)) {
			item = requestItem{}
		} else if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, expect(decoder, ']')
}

func expect(decoder *json.Decoder, want json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != want {
		return fmt.Errorf("found %.40q in place of %q", fmt.Sprint(token), want)
	}
	return err
}
