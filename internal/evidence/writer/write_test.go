package writer_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/tsa"
	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

func TestIndependentToolsAgree(t *testing.T) {
	dir, authority := t.TempDir(), tsatest.Start(t)
	run(t, dir, "age-keygen", "-o", "identity.txt")
	spec := midweek(ledgertest.Week("acme"))
	spec.Export.Recipients = strings.Fields(run(t, dir, "age-keygen", "-y", "identity.txt"))
	spec.Stamp = tsa.New(authority.URL).Stamp
	keys, err := trusted.Keys.Encode()
	test.Must(t, err)

	run(t, dir, "age", "-d", "-i", "identity.txt", "-o", "package.zip", save(t, "package.zip.age", evidencetest.Write(t, spec)))
	run(t, dir, "unzip", "-t", "package.zip")
	run(t, dir, "unzip", "package.zip")
	if out := run(t, dir, "sha256sum", "-c", evidence.SumsName); strings.Count(out, ": OK") != 8 {
		t.Errorf("sha256sum checked too little:\n%s", out)
	}
	run(t, dir, "openssl", "pkeyutl", "-verify", "-pubin", "-inkey", save(t, "keys.pem", keys), "-rawin", "-in", evidence.ManifestName, "-sigfile", evidence.SignatureName)
	run(t, dir, "openssl", "ts", "-verify", "-data", evidence.SignatureName, "-in", evidence.TimestampName, "-CAfile", authority.RootsFile)
	_, err = verifier.Verify(t.Context(), filepath.Join(dir, "package.zip"), trusted)
	test.Must(t, err)
}

func TestEncryptedPackageOpensOnlyForItsRecipients(t *testing.T) {
	var ids [3]*age.X25519Identity
	for i := range ids {
		var err error
		ids[i], err = age.GenerateX25519Identity()
		test.Must(t, err)
	}
	data := sample(t, audit.Options{Recipients: []string{ids[0].Recipient().String(), ids[1].Recipient().String()}})
	with := func(i int) verifier.Options {
		return verifier.Options{Keys: trusted.Keys, Identities: []age.Identity{ids[i]}}
	}
	passes(t, data, with(0))
	passes(t, data, with(1))
	refused(t, data, with(2), verifier.Encrypted, "cannot be decrypted")
	refused(t, data, trusted, verifier.Encrypted, "encrypted")
	refused(t, data[:len(data)-1], with(0), verifier.Encrypted, "cannot be decrypted")

	secret := ids[0].String()
	if err := writer.CheckRecipients([]string{secret}); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a secret key as recipient gives %v", err)
	}
}

func TestTimestampAuthorityOutageCanBeRetried(t *testing.T) {
	authority, spec := tsatest.Start(t), midweek(ledgertest.Week("acme"))
	spec.Stamp = tsa.New(authority.URL).Stamp
	authority.Down.Store(true)
	if _, err := writer.Write(t.Context(), io.Discard, spec); err == nil || audit.CodeOf(err) != "" {
		t.Errorf("with the authority down, got %v, want an error that can be retried", err)
	}
}

func TestDetailsAndSaltsStayOutUnlessAskedFor(t *testing.T) {
	salt := fmt.Sprintf("%x", ledgertest.Week("acme").Rows[30].Salt)
	for _, format := range []string{audit.FormatCSV, audit.FormatJSONL} {
		for _, include := range []bool{false, true} {
			var all string
			for _, content := range evidencetest.Unzip(t, sample(t, audit.Options{Format: format, IncludeDetails: include})) {
				all += string(content)
			}
			if strings.Contains(all, "billing") != include || strings.Contains(all, salt) != include {
				t.Errorf("%s with include_details=%v does the opposite", format, include)
			}
		}
	}
}

func TestDamageFailsTheExportUnlessItIsAllowed(t *testing.T) {
	for words, c := range map[string]struct {
		damage func(*ledgertest.Log)
		rows   int64
	}{
		"was changed":      {func(l *ledgertest.Log) { l.Rows[30].Actor = "nobody" }, 20},
		"details changed":  {func(l *ledgertest.Log) { l.Rows[30].Details = []byte("\"}\n{") }, 20},
		"was removed":      {func(l *ledgertest.Log) { l.Rows = slices.Delete(l.Rows, 30, 31) }, 19},
		"segment records":  {func(l *ledgertest.Log) { l.Days[ledgertest.Start+3].Segments[0].Count-- }, 20},
		"head's signature": {func(l *ledgertest.Log) { l.State = ledger.State{} }, 20},
		"purged":           {func(l *ledgertest.Log) { l.Purge(ledgertest.Start + 3) }, 10},
	} {
		t.Run(words, func(t *testing.T) {
			l := ledgertest.Week("acme")
			c.damage(l)
			spec := midweek(l)
			spec.Export.Format, spec.Export.IncludeDetails = audit.FormatJSONL, true
			if _, err := writer.Write(t.Context(), io.Discard, spec); audit.CodeOf(err) != audit.CodeLedgerMismatch || !strings.Contains(err.Error(), words) {
				t.Fatalf("got %v", err)
			}
			spec.Export.AllowDamaged = true
			var b bytes.Buffer
			result, err := writer.Write(t.Context(), &b, spec)
			test.Must(t, err)
			files := evidencetest.Unzip(t, b.Bytes())
			if lines := int64(bytes.Count(files[evidence.JSONLName], []byte("\n"))); !result.Damaged || result.RecordCount != c.rows || lines != c.rows {
				t.Errorf("got %+v and %d lines", result, lines)
			}
			if !bytes.Contains(files[evidence.ReadmeName], []byte(words)) {
				t.Error("README.txt does not list the damage")
			}
			refused(t, b.Bytes(), trusted, verifier.Damaged, words)
			m := files.Manifest(t)
			m.Damage = nil
			refused(t, files.Sign(t, m, key).Zip(t), trusted, verifier.BadManifest, "must list")
		})
	}
	passes(t, sample(t, audit.Options{AllowDamaged: true}), trusted)
}

func TestUnsealedRowsAreNotExported(t *testing.T) {
	l := ledgertest.Week("acme")
	l.Insert(ledgertest.Event(3, 2, "inserted"))
	l.Insert(l.Rows[35])
	l.Append(ledgertest.Event(3, 4, "pending"))
	if r := passes(t, evidencetest.Write(t, midweek(l)), trusted); r.Manifest.RecordCount != 20 {
		t.Errorf("%d rows were exported", r.Manifest.RecordCount)
	}
}

func TestResultDescribesTheBytesWritten(t *testing.T) {
	spec := midweek(ledgertest.Week("acme"))
	var done int64
	spec.MaxRecords, spec.Progress = 20, func(n int64) { done = n }
	var b bytes.Buffer
	r, err := writer.Write(t.Context(), &b, spec)
	test.Must(t, err)
	sum := func(b []byte) string { return ledger.Hash(sha256.Sum256(b)).String() }
	if r.Size != int64(b.Len()) || r.SHA256 != sum(b.Bytes()) || r.ManifestSHA256 != sum(evidencetest.Unzip(t, b.Bytes())[evidence.ManifestName]) || done != 20 {
		t.Errorf("got %+v after progress to %d", r, done)
	}
	spec.MaxRecords = 19
	if _, err := writer.Write(t.Context(), io.Discard, spec); audit.CodeOf(err) != audit.CodeTooManyRecords {
		t.Errorf("one row over the limit gives %v", err)
	}
}

func TestWriteStopsWhenItsWriterFailsOrItsContextEnds(t *testing.T) {
	spec := evidencetest.Spec(busyLog(8000, 1, 1000), at(0, 0), at(1, 0))
	r, w := io.Pipe()
	r.CloseWithError(os.ErrClosed)
	if _, err := writer.Write(t.Context(), w, spec); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a failing writer gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spec.Progress = func(int64) { cancel() }
	if _, err := writer.Write(ctx, io.Discard, spec); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gives %v", err)
	}
}

func TestLargestEventsVerify(t *testing.T) {
	l := ledgertest.New("acme")
	e := ledgertest.Event(0, 1, strings.Repeat(`;="`, audit.MaxFieldBytes/3))
	e.Details = []byte(`{"a":"` + strings.Repeat(`;=\"`, audit.MaxEventBytes/4) + `"}`)
	l.Append(e, e)
	l.Seal()
	for _, format := range []string{audit.FormatCSV, audit.FormatJSONL} {
		spec := evidencetest.Spec(l, at(0, 0), at(1, 0))
		spec.Export.Format, spec.Export.IncludeDetails = format, true
		passes(t, evidencetest.Write(t, spec), trusted)
	}
}

// failingKey has a public half and cannot sign, like a key service that is down.
type failingKey struct{ crypto.Signer }

var errKeyService = errors.New("the key service does not answer")

func (failingKey) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errKeyService
}

func TestKeyThatCannotSignFailsThePackage(t *testing.T) {
	spec := midweek(ledgertest.Week("acme"))
	spec.Key = failingKey{key}
	if _, err := writer.Write(t.Context(), io.Discard, spec); !errors.Is(err, errKeyService) {
		t.Errorf("a key that fails gave %v", err)
	}
	var err error
	spec.Key, err = ecdsa.GenerateKey(elliptic.P256(), nil)
	test.Must(t, err)
	if _, err := writer.Write(t.Context(), io.Discard, spec); err == nil || !strings.Contains(err.Error(), "Ed25519") {
		t.Errorf("a key of another kind gave %v", err)
	}
}

func TestYieldingChangesNoByte(t *testing.T) {
	spec := evidencetest.Spec(busyLog(10_000, 2, 1000), at(0, 0), at(2, 0))
	want := evidencetest.Write(t, spec)
	var asked atomic.Int64
	spec.Yield = func() bool { return asked.Add(1)%5 < 3 }
	if got := evidencetest.Write(t, spec); !bytes.Equal(got, want) || asked.Load() < 10 {
		t.Errorf("got %d bytes after %d questions, want the same %d", len(got), asked.Load(), len(want))
	}
}
