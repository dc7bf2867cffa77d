package postgres_test

import (
	"errors"
	"reflect"
	"testing"

	"exhibit/internal/install/installtest"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

func TestEventsAndTrailEntriesCannotBeUpdatedOrDeleted(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	for _, statement := range []string{"UPDATE events SET actor = ''", "DELETE FROM events", "UPDATE trail SET actor = ''", "DELETE FROM trail"} {
		in.SQL(`DO $$ BEGIN %s; ASSERT false, 'it went through'; EXCEPTION WHEN raise_exception THEN END $$`, statement)
	}
}

func TestTrailEntriesOfOneMicrosecondAreBothWritten(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.SQL(`CREATE SEQUENCE tries;
		CREATE FUNCTION collide() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') = 1 THEN SELECT time, received_at INTO NEW.time, NEW.received_at FROM trail LIMIT 1; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER collide BEFORE INSERT ON trail FOR EACH ROW EXECUTE FUNCTION collide()`)
	in.SetRetention("other", 0)
	if tries := in.SQL(`SELECT last_value FROM tries`); tries != "2" {
		t.Errorf("the entry was tried %s times, want 2", tries)
	}
}

func TestSealOnAnOutdatedHeadIsNotCommitted(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	in.Seal()
	before := in.Ledger()
	err := in.DB.Sealing.CommitSeal(t.Context(), postgres.Seal{Replaces: 0, Head: ledger.Head{Tenant: tenant, Sequence: 1}})
	if after := in.Ledger(); !errors.Is(err, postgres.ErrOvertaken) || !reflect.DeepEqual(after, before) {
		t.Errorf("got %v and %+v, want the seal overtaken and the ledger unchanged", err, after)
	}
}
