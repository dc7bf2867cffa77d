package anchor

import (
	"errors"
	"fmt"

	"exhibit/internal/ledger"
)

// Sound reports whether state, which may have no head yet, is the tenant's and
// is signed by one of the ledger keys.
func Sound(tenant string, state ledger.State, keys ledger.KeyFile) error {
	head := state.Head
	if head.Sequence == 0 && len(state.Days) == 0 {
		return nil
	}
	if err := state.Check(); err != nil {
		return err
	}
	if !keys.Trusts(ledger.LedgerKey, head.PublicKey) {
		return errors.New("the head is not signed by a ledger key of this installation")
	}
	if head.Tenant != tenant {
		return fmt.Errorf("the head is that of tenant %.80q", head.Tenant)
	}
	return nil
}

// Descends reports whether head, which is sound or zero, is the anchor or came
// after it. The anchor must have been read first, since heads reach the
// database before the archive.
func Descends(tenant string, head ledger.Head, anchor *ledger.Head, keys ledger.KeyFile) error {
	switch {
	case anchor == nil:
		return nil
	case !anchor.Signed() || !keys.Trusts(ledger.LedgerKey, anchor.PublicKey) || anchor.Tenant != tenant:
		return fmt.Errorf("the archive holds an anchor, number %d, that this installation did not sign", anchor.Sequence)
	}
	return Reaches(head, *anchor)
}

// Reaches is Descends for one who has no key file, and so takes the archive's
// word for the anchor.
func Reaches(head, anchor ledger.Head) error {
	switch {
	case head.Sequence < anchor.Sequence:
		return fmt.Errorf("the database has been rolled back: it is at head %d, but head %d of %s was anchored",
			head.Sequence, anchor.Sequence, anchor.AsOf)
	case head.Sequence == anchor.Sequence && head.Hash() != anchor.Hash():
		return fmt.Errorf("the database has been rolled back: its head %d is not the one that was anchored", head.Sequence)
	}
	return nil
}

// Consent returns what an operator signs to let the ledger carry on from head
// although it does not descend from the anchor.
func Consent(tenant string, head, anchor ledger.Head) ledger.Rollback {
	r := ledger.Rollback{Tenant: tenant, Anchored: anchor.Hash()}
	if head.Sequence != 0 {
		r.Restored = head.Hash()
	}
	return r
}

// Consents reports whether r is that consent, signed with a ledger key.
func Consents(r *ledger.Rollback, tenant string, head, anchor ledger.Head, keys ledger.KeyFile) bool {
	want := Consent(tenant, head, anchor)
	return r != nil && r.Tenant == want.Tenant && r.Anchored == want.Anchored && r.Restored == want.Restored &&
		r.Signed() && keys.Trusts(ledger.LedgerKey, r.PublicKey)
}
