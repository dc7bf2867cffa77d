package writer

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

const (
	blockSize      = 256 << 10
	blocksInFlight = 4
	maxRecipients  = 32
)

// CheckRecipients refuses a list of age recipients that Write could not
// encrypt to. Its error never quotes a value, which may be a secret key.
func CheckRecipients(recipients []string) error {
	parsed, err := parseRecipients(recipients)
	if err != nil || len(parsed) == 0 {
		return err
	}
	if _, err := age.Encrypt(io.Discard, parsed...); err != nil {
		return audit.Errorf(audit.Invalid, codeInvalidRecipient, "%s: age cannot encrypt to these keys", audit.Field("recipients")).
			WithHint("give keys that age-keygen made, and do not mix post-quantum keys (age1pq1…) with others")
	}
	return nil
}

const codeInvalidRecipient = "invalid_recipient"

func parseRecipients(recipients []string) ([]age.Recipient, error) {
	if len(recipients) > maxRecipients {
		return nil, audit.Errorf(audit.Invalid, codeInvalidRecipient, "%s: there are %d, and at most %d are allowed", audit.Field("recipients"), len(recipients), maxRecipients).
			WithHint("name fewer recipients")
	}
	var parsed []age.Recipient
	for i, text := range recipients {
		if r, err := age.ParseX25519Recipient(text); err == nil {
			parsed = append(parsed, r)
		} else if r, err := age.ParseHybridRecipient(text); err == nil {
			parsed = append(parsed, r)
		} else {
			return nil, audit.Errorf(audit.Invalid, codeInvalidRecipient, "%s: number %d is not an age public key", audit.Field("recipients"), i+1).
				WithHint("give the key that starts with age1, as `age-keygen -y` prints it, and never the secret key")
		}
	}
	return parsed, nil
}

// packer writes the ZIP, encrypted if there are recipients.
type packer struct {
	out       *evidence.HashingWriter
	buffered  *bufio.Writer
	encrypted io.WriteCloser
	zip       *zip.Writer
	modified  time.Time
	files     []evidence.File // every entry so far
}

func newPacker(w io.Writer, recipients []string, modified audit.Micros, yield func() bool) (*packer, error) {
	parsed, err := parseRecipients(recipients)
	if err != nil {
		return nil, err
	}
	p := &packer{out: evidence.NewHashingWriter(w), modified: modified.UTC()}
	p.buffered = bufio.NewWriterSize(p.out, blockSize)
	w = p.buffered
	if len(parsed) > 0 {
		if p.encrypted, err = age.Encrypt(w, parsed...); err != nil {
			return nil, fmt.Errorf("encrypt: %w", err)
		}
		w = p.encrypted
	}
	p.zip = zip.NewWriter(w)
	p.zip.RegisterCompressor(zip.Deflate, newDeflater(yield).start)
	return p, nil
}

// add makes an entry of what fill writes.
func (p *packer) add(name string, fill func(io.Writer) error) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: p.modified}
	header.SetMode(0o644)
	w, err := p.zip.CreateHeader(header)
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	t := evidence.NewHashingWriter(w)
	if err := fill(t); err != nil {
		return err
	}
	p.files = append(p.files, t.File(name))
	return nil
}

func (p *packer) addFrom(name string, r io.Reader) error {
	return p.add(name, func(w io.Writer) error {
		if _, err := io.Copy(w, r); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
		return nil
	})
}

func (p *packer) addBytes(name string, content []byte) error {
	return p.addFrom(name, bytes.NewReader(content))
}

// addJSON makes an entry of one line of JSON.
func addJSON[T evidence.Days | evidence.History | ledger.Attestation](p *packer, name string, v T) error {
	text, err := json.Marshal(v)
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	if len(text) >= evidence.MaxJSONSize {
		return audit.Errorf(audit.Invalid, "range_too_long", "%s would be larger than a verifier reads", name).WithHint("cover fewer days")
	}
	return p.addBytes(name, append(text, '\n'))
}

// readableJSON encodes a file that people may open.
func readableJSON[T evidence.Manifest | evidence.ShortManifest | evidence.Request](v T) ([]byte, error) {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the manifest: %w", err)
	}
	return append(text, '\n'), nil
}

func (p *packer) close() error {
	err := p.zip.Close()
	if err == nil && p.encrypted != nil {
		err = p.encrypted.Close()
	}
	if err == nil {
		err = p.buffered.Flush()
	}
	if err != nil {
		return fmt.Errorf("finish the package: %w", err)
	}
	return nil
}

// backgroundWriter writes blocks on a second goroutine, so that the file's checksums are
// computed while the next rows are read and hashed.
type backgroundWriter struct {
	full, free chan []byte
	done       chan struct{}
	err        error // set before done is closed
	yield      func() bool
	// spare holds the empty blocks that have come back.
	spare [][]byte
}

func writeInBackground(w io.Writer, yield func() bool) *backgroundWriter {
	r := &backgroundWriter{full: make(chan []byte, blocksInFlight), free: make(chan []byte, blocksInFlight), done: make(chan struct{})}
	r.yield, r.spare = yield, make([][]byte, blocksInFlight-1)
	go func() {
		defer close(r.done)
		for block := range r.full {
			if _, err := w.Write(block); err != nil {
				r.err = fmt.Errorf("write the records: %w", err)
				return
			}
			r.free <- block[:0]
		}
	}()
	return r
}

// swap hands over a block and returns an empty one. To yield, it first waits until all are written.
func (r *backgroundWriter) swap(block []byte) ([]byte, error) {
	r.full <- block
	for yield := r.yield(); len(r.spare) == 0 || yield && len(r.spare) < blocksInFlight; {
		select {
		case block = <-r.free:
			r.spare = append(r.spare, block)
		case <-r.done:
			return nil, r.err
		}
	}
	last := len(r.spare) - 1
	block, r.spare = r.spare[last], r.spare[:last]
	return block, nil
}

// wait returns once nothing more will be written.
func (r *backgroundWriter) wait() error {
	close(r.full)
	<-r.done
	return r.err
}
