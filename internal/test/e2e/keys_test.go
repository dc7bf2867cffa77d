package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/install/keys"
	"exhibit/internal/install/keys/keyservice/keyservicetest"
	"exhibit/internal/ledger"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
)

// problem returns the message of the status's problem of that kind, if it has one.
func (r *rig) problem(kind audit.ProblemKind) string {
	r.t.Helper()
	status, err := r.Service.Status(r.t.Context(), r.Operator)
	test.Must(r.t, err)
	if i := slices.IndexFunc(status.Problems, func(p audit.StatusProblem) bool { return p.Kind == kind }); i >= 0 {
		return status.Problems[i].Message
	}
	return ""
}

func TestKeysMoveToVaultAndRotateThereAndOldPackagesStayGood(t *testing.T) {
	t.Parallel()
	vault := keyservicetest.StartVault(t, "package", "ledger")
	r := start(t)
	var packages []string
	signers := map[string]bool{}
	exportAgain := func() {
		r.send(2, noon(1))
		x := r.ready(r.request(attestedRequest(daysBack(1, 1), everyEvent)))
		head, err := r.Service.LedgerHead(t.Context(), r.Operator, tenant)
		test.Must(t, err)
		packages, signers[x.SignerKeyID], signers[ledger.KeyID(head.PublicKey)] = append(packages, r.download(x)), true, true
	}
	exportAgain()

	server, admin := vault.TokenFile(keyservicetest.Policy), vault.TokenFile("")
	flags := []string{"--signing-key=" + vault.KeyURL("package", server), "--ledger-key=" + vault.KeyURL("ledger", server)}
	if _, err := servertest.Try(t, servertest.Options{DatabaseURL: r.DatabaseURL, Data: r.Data, Args: flags}); err == nil || !strings.Contains(err.Error(), "key rotate") {
		t.Fatalf("got %v, want a start with keys that are not listed to be refused", err)
	}
	inVault := keys.Open(keys.Paths{Dir: r.Data, SigningKey: vault.KeyURL("package", admin), LedgerKey: vault.KeyURL("ledger", admin)})
	test.Must(t, inVault.Rotate(keys.Package, keys.Ledger))
	r.shared = append(r.shared, flags...)
	r.restart(func() {
		test.Must(t, os.Remove(filepath.Join(r.Data, "signing-key.pem")))
		test.Must(t, os.Remove(filepath.Join(r.Data, "ledger-key.pem")))
	})
	exportAgain()
	test.Must(t, inVault.Rotate(keys.Package, keys.Ledger))
	exportAgain()

	if len(signers) != 6 {
		t.Errorf("%d keys have signed, want three of each kind", len(signers))
	}
	for i, path := range packages {
		if report, err := r.verify(path, verifier.Options{}); err != nil || report.Manifest.RecordCount != int64(2*i+2) {
			t.Errorf("package %d: %v", i+1, err)
		}
	}
	r.eventually("the four new keys are on the trail", func() bool { return len(r.trail("key.rotate", "success")) == 4 })
}

func TestWhileAKeyServiceIsDownExportsWaitAndSayWhyAndIntakeGoesOn(t *testing.T) {
	t.Parallel()
	for purpose, c := range map[string]struct {
		flag    string
		problem audit.ProblemKind
	}{"ledger": {"--ledger-key", audit.ProblemLedgerKey}, "package": {"--signing-key", audit.ProblemBuilding}} {
		t.Run(purpose, func(t *testing.T) {
			t.Parallel()
			vault := keyservicetest.StartVault(t, purpose)
			r := start(t, c.flag+"="+vault.KeyURL(purpose, vault.TokenFile(keyservicetest.Policy)), "--max-attempts=1", "--seal-interval=200ms", "--lease=3s")
			r.send(1, noon(1))
			r.seal()
			vault.Kill()
			r.send(1, noon(1))
			x := r.request(attestedRequest(daysBack(1, 1), everyEvent))
			r.eventually("the export says why it waits", func() bool {
				return r.current(x).ErrorMessage == "the service that keeps the "+purpose+" key does not sign"
			})
			r.restart(func() {}) // a start does not need the service
			r.send(1, noon(2))
			vault.Start()
			r.eventually("the status has the cause", func() bool { return strings.Contains(r.problem(c.problem), "Vault is sealed") })

			vault.Unseal()
			if report, err := r.verify(r.download(r.ready(x)), verifier.Options{}); err != nil || report.Manifest.RecordCount != 2 {
				t.Errorf("got %+v, %v; want both events", report.Manifest, err)
			}
			r.eventually("the problem is gone", func() bool { return r.problem(c.problem) == "" })
			r.checkInvariants()
		})
	}
}

func TestKMSSignsEveryPackageButOneOfVersion1WithALongManifest(t *testing.T) {
	t.Parallel()
	kms := keyservicetest.StartKMS(t, "package", "ledger")
	r := start(t, "--signing-key="+kms.KeyURL("alias/package"), "--ledger-key="+kms.KeyURL("alias/ledger"))
	r.send(2, noon(1))
	long := requestFor(daysBack(1, 1))
	_, err := r.verify(r.download(r.ready(r.request(long))), verifier.Options{})
	test.Must(t, err)

	long.Reason = strings.Repeat("監", 1000)
	if x := r.failed(r.request(long), audit.CodeManifestTooLarge); !strings.Contains(x.ErrorMessage, "version 2") {
		t.Errorf("%q does not say what to ask for", x.ErrorMessage)
	}
	long.PackageVersion = 2
	_, err = r.verify(r.download(r.ready(r.request(long))), verifier.Options{})
	test.Must(t, err)
}
