package verifier

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// maxJSONValues bounds what a small file can make the decoder allocate.
const maxJSONValues = 1 << 18

// strictNames refuses repeated, unknown and differently cased members. Values
// are read as by encoding/json, so that every released verifier accepts the same.
var strictNames = json.JoinOptions(jsonv1.DefaultOptionsV1(),
	jsontext.AllowDuplicateNames(false), json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(false))

// decodeStrict decodes one JSON value, and refuses one that two parsers could
// read differently.
func decodeStrict[T any](data []byte) (v T, err error) {
	if !jsonv1.Valid(data) {
		return v, errors.New("it is not JSON")
	}
	if err := checkTokens(data); err != nil {
		return v, err
	}
	err = json.Unmarshal(data, &v, strictNames)
	return v, err
}

// checkTokens counts the values of valid JSON, and names a repeated member.
func checkTokens(data []byte) error {
	d := jsontext.NewDecoder(bytes.NewReader(data), strictNames)
	for values := 0; values <= maxJSONValues; {
		parent, before := d.StackIndex(d.StackDepth())
		token, err := d.ReadToken()
		switch repeated, _ := errors.AsType[*jsontext.SyntacticError](err); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, jsontext.ErrDuplicateName):
			return fmt.Errorf("the member %.40q is repeated or misspelt", repeated.JSONPointer.LastToken())
		case err != nil:
			return err
		case token.Kind() != ']' && (parent != '{' || before%2 == 1): // neither a name nor a closing bracket
			values++
		}
	}
	return errors.New("it has too many values")
}
