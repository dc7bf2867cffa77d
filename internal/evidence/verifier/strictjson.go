package verifier

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// maxJSONValues bounds what a small file can make the decoder allocate.
const maxJSONValues = 1 << 18

// decodeStrict refuses JSON that two parsers could read differently: repeated,
// unknown or differently cased members, and anything after the value.
func decodeStrict[T any](data []byte) (v T, err error) {
	if !json.Valid(data) {
		return v, errors.New("it is not JSON")
	}
	budget := maxJSONValues
	if err := checkMembers(json.NewDecoder(bytes.NewReader(data)), &budget); err != nil {
		return v, err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err = d.Decode(&v)
	return v, err
}

func checkMembers(d *json.Decoder, budget *int) error {
	if *budget--; *budget < 0 {
		return errors.New("it has too many values")
	}
	open, err := d.Token()
	if _, nested := open.(json.Delim); err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for d.More() {
		if open == json.Delim('{') {
			key, err := d.Token()
			if err != nil {
				return err
			}
			name, _ := key.(string)
			if seen[name] || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
				return fmt.Errorf("the member %.40q is repeated or misspelt", name)
			}
			seen[name] = true
		}
		if err := checkMembers(d, budget); err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}
