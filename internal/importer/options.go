package importer

import (
	"fmt"

	"exhibit/internal/audit"
	"exhibit/internal/importer/formats"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Settings are what a user may say about the files. All are optional.
type Settings struct {
	audit.Reading
	// Encoding is a name such as "shift_jis".
	Encoding string
}

// Options are Settings that have been checked.
type Options struct {
	// converter is a template: each file gets a copy.
	converter *formats.Converter
	encoding  encoding.Encoding
}

// Options checks the settings. An error names the flag that is wrong.
func (s Settings) Options() (*Options, error) {
	converter, err := formats.NewConverter(s.Reading)
	if err != nil {
		return nil, err
	}
	o := &Options{converter: converter}
	if s.Encoding != "" {
		if o.encoding, err = htmlindex.Get(s.Encoding); err != nil {
			return nil, fmt.Errorf("--encoding %q is not a known encoding, such as windows-1251 or shift_jis", s.Encoding)
		}
	}
	return o, nil
}
