package e2e

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// quickDelivery has sinks and schedules look for work often, and pause briefly after a failure.
var quickDelivery = []string{sinktest.AllowLoopback, "--seal-interval=50ms", "--lease=1s"}

// withoutDelivery has the first server run every other role.
var withoutDelivery = servertest.Options{Args: []string{"--roles=api,dispatcher,worker,sealer,maintenance"}}

func (r *rig) createSink(request wire.SinkRequest) string {
	r.t.Helper()
	made, err := r.Service.CreateSink(r.t.Context(), r.Operator, tenant, request)
	test.Must(r.t, err)
	return made.ID
}

func (r *rig) changeSink(id string, change wire.SinkChange) {
	r.t.Helper()
	_, err := r.Service.ChangeSink(r.t.Context(), r.Operator, tenant, id, change)
	test.Must(r.t, err)
}

func (r *rig) awaitSink(id, what string, cond func(audit.Sink) bool) (k audit.Sink) {
	r.t.Helper()
	r.eventually(what, func() bool {
		var err error
		catchUp(r.t)
		k, err = r.Service.Sink(r.t.Context(), r.Operator, tenant, id)
		return err == nil && cond(k)
	})
	return k
}

func (r *rig) caughtUp(id string) audit.Sink {
	r.t.Helper()
	return r.awaitSink(id, "the sink has caught up", func(k audit.Sink) bool { return k.Behind == 0 && k.State == audit.DeliveryActive })
}

func (r *rig) failing(id, cause string) audit.Sink {
	r.t.Helper()
	return r.awaitSink(id, "the sink fails with "+cause, func(k audit.Sink) bool {
		return k.State == audit.DeliveryFailing && strings.Contains(k.LastError, cause)
	})
}

func TestReceiverEndsWithEveryEventThroughKillsFailuresLateEventsAndColdDays(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r := newRig(t, slices.Concat(store.args(t), quickDelivery, []string{"--redis-url=" + env.Redis(t), "--hot-days=3", "--index-lag=10ms"}), withoutDelivery)
		receiver := sinktest.Start(t)
		want := r.sealed(5, noon(6), noon(1))
		id := r.createSink(receiver.Request())
		if k, _ := r.Service.Sink(t.Context(), r.Operator, tenant, id); k.State != audit.DeliveryStopped || k.Behind != 10 || r.metric(`exhibit_problems{kind="delivery_stopped"}`) != "1" {
			t.Errorf("while no process delivers, the sink is %+v", k)
		}
		flags := slices.Concat(r.shared, []string{"--roles=delivery", "--data=" + r.Data, "--database-url=" + r.DatabaseURL})
		process := serve(t, append(flags, "--sink-timeout=1h")...)
		r.caughtUp(id)

		// The process dies while the receiver has a request and has not answered.
		receiver.Answer(sinktest.Hang)
		before := len(receiver.Messages())
		want = append(want, r.sealed(5, noon(6)+1)...)
		r.awaitSink(id, "a request hangs", func(audit.Sink) bool { return len(receiver.Messages()) > before })
		process.Kill()
		process = serve(t, append(flags, "--sink-timeout=2s")...)
		r.failing(id, "did not answer in time")

		receiver.Answer(http.StatusServiceUnavailable)
		want = append(want, r.sealed(5, noon(7), noon(1)+1)...)
		if k := r.failing(id, "503"); k.Behind != 15 || k.LagSeconds <= 0 || r.metric("exhibit_sinks_failing") != "1" {
			t.Errorf("the failing sink is %+v, want it 15 events behind", k)
		}
		if r.pass().DaysMoved != 2 {
			t.Fatal("the days that the sink has yet to send are not cold")
		}
		want = append(want, r.sealed(2, noon(6)+2)...)
		process.Kill()
		receiver.Answer(http.StatusOK)
		serve(t, flags...)
		serve(t, flags...)
		if k := r.caughtUp(id); k.Delivered != int64(len(want)) || k.Missed != 0 || k.FailingSince != 0 || k.LastError == "" {
			t.Errorf("the sink is %+v, want %d delivered", k, len(want))
		}
		wantFeed(t, receiver.Events(), want)
		uids := map[string]string{}
		for _, e := range receiver.Events() {
			uids[e.ID] = e.UID
		}
		for _, m := range receiver.Messages() {
			if slices.ContainsFunc(m.Events, func(e wire.FeedEvent) bool { return uids[e.ID] != e.UID }) {
				t.Errorf("an event had another uid in %v", m)
			}
		}
	})
}

func TestSinkThatHangsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := start(t, append(quickDelivery, "--sink-timeout=1h")...)
	stuck, well := sinktest.Start(t), sinktest.Start(t)
	stuck.Answer(sinktest.Hang)
	for range audit.MaxSinks - 1 {
		r.createSink(stuck.Request())
	}
	r.sealed(1, noon(1))
	r.eventually("they all hang", func() bool { return len(stuck.Messages()) == audit.MaxSinks-1 })
	request := well.Request()
	request.Start = "now"
	id := r.createSink(request)
	want := r.sealed(3, noon(1))
	r.caughtUp(id)
	wantFeed(t, well.Events(), want)
	_, err := r.Service.CreateSink(t.Context(), r.Operator, tenant, request)
	wantCode(t, err, "too_many_sinks")
}

func TestSinkSendsSmallerRequestsToAReceiverThatFindsThemTooLarge(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	receiver := sinktest.Start(t)
	receiver.AnswerBy(func(m sinktest.Message) int {
		if len(m.Events) > 30 {
			return http.StatusRequestEntityTooLarge
		}
		return http.StatusOK
	})
	want := r.sealed(600, noon(1))
	if k := r.caughtUp(r.createSink(receiver.Request())); k.LastError != "" {
		t.Errorf("the sink has failed: %s", k.LastError)
	}
	wantFeed(t, receiver.Events(), want)
}

func TestSinkKeepsItsSecretsAndObeysTheTenantsSettings(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	ctx := t.Context()
	set := func(s wire.TenantSettings) {
		_, err := r.Service.SetTenant(ctx, r.Operator, tenant, s)
		test.Must(t, err)
	}
	receiver := sinktest.Start(t)
	request := receiver.Request()
	request.URL += "?code=open-sesame"
	request.Query, request.IncludeDetails, request.IncludeAddresses = "ip:"+canaryAddress+" -id:acme/2", true, true
	_, err := r.Service.CreateSink(ctx, r.Operator, tenant, request)
	wantCode(t, err, "details_not_allowed")
	set(wire.TenantSettings{AllowDetails: new(true), KeepAddresses: new(true)})
	network := request
	network.Query = "-source_ip:192.0.2.0/24"
	_, err = r.Service.CreateSink(ctx, r.Operator, tenant, network)
	wantCode(t, err, "invalid_query")
	id := r.createSink(request)
	ids := r.sealed(3, noon(1))
	r.caughtUp(id)
	got := receiver.Events()
	if wantFeed(t, got, ids[:1], ids[2:]); got[0].SourceIP != canaryAddress || string(got[0].Details) != `{"size":12345678901234567890}` || got[0].Tenant != tenant {
		t.Errorf("got %+v, want its address and details", got[0])
	}

	set(wire.TenantSettings{AllowDetails: new(false)})
	later := r.sealed(1, noon(1))
	k := r.failing(id, "reading details is not allowed")
	if n := len(r.trail("tenant.read_details", audit.StatusFailure)); len(receiver.Events()) != 2 || n != 1 {
		t.Errorf("the receiver has %d events, and the trail %d refusals; want 2, and only the caller's own", len(receiver.Events()), n)
	}
	set(wire.TenantSettings{AllowDetails: new(true)})
	r.caughtUp(id)
	wantFeed(t, receiver.Events(), ids[:1], ids[2:], later)

	stored := r.value(`SELECT (SELECT string_agg(s::text, '') FROM sinks s) || string_agg(t::text, '') FROM trail t`) + fmt.Sprintf("%+v", k) + r.Log()
	for _, secret := range []string{strings.TrimPrefix(receiver.Secret, "whsec_"), "open-sesame", canaryAddress} {
		if strings.Contains(stored, secret) || strings.Contains(stored, hex.EncodeToString([]byte(secret))) {
			t.Errorf("%s is stored, shown or logged", secret)
		}
	}
	if created := r.trail("sink.create", audit.StatusSuccess); len(created) != 1 || !strings.Contains(created[0].Reason, receiver.URL) {
		t.Errorf("the trail has %+v", created)
	}
}

func TestChangedSinkKeepsItsPlaceAndNeverSendsItsSecretElsewhere(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	old, moved := sinktest.Start(t), sinktest.Start(t)
	id := r.createSink(old.Request())
	first := r.sealed(2, noon(1))
	r.caughtUp(id)
	r.changeSink(id, wire.SinkChange{Paused: new(true)})
	second := r.sealed(2, noon(1))
	_, err := r.Service.ChangeSink(t.Context(), r.Operator, tenant, id, wire.SinkChange{URL: &moved.URL})
	wantCode(t, err, "invalid_request")
	r.changeSink(id, wire.SinkChange{URL: &moved.URL, Secret: &moved.Secret})
	if k := r.awaitSink(id, "it is paused", func(k audit.Sink) bool { return k.State == audit.DeliveryPaused }); k.Behind != 2 || k.URL != moved.URL {
		t.Errorf("the paused sink is %+v", k)
	}
	// What is shown is not what is obeyed.
	r.SQL(`UPDATE sinks SET settings = jsonb_set(settings, '{url}', '"` + old.URL + `"')`)
	r.changeSink(id, wire.SinkChange{Paused: new(false)})
	r.caughtUp(id)
	wantFeed(t, old.Events(), first)
	wantFeed(t, moved.Events(), second)

	r.SQL(`UPDATE sinks SET encrypted = encrypted || '\x00'`)
	r.sealed(1, noon(1))
	r.failing(id, "changed in the database")
	test.Must(t, r.Service.DeleteSink(t.Context(), r.Operator, tenant, id))
	if updates, deletes := len(r.trail("sink.update", audit.StatusSuccess)), len(r.trail("sink.delete", audit.StatusSuccess)); updates != 3 || deletes != 1 {
		t.Errorf("the trail has %d updates and %d deletions, want 3 and 1", updates, deletes)
	}
}

func TestSinkCountsWhatItCannotSendAndGoesOn(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	receiver := sinktest.Start(t)
	id := r.createSink(receiver.Request())
	r.changeSink(id, wire.SinkChange{Paused: new(true)})
	r.sealed(4, noon(20))
	ids := r.sealed(3, noon(1))
	r.SetRetention(tenant, 10)
	r.pass()
	r.SQL(`SET session_replication_role = replica; DELETE FROM events WHERE id = '` + ids[1] + `'`)
	r.changeSink(id, wire.SinkChange{Paused: new(false)})
	k := r.caughtUp(id)
	wantFeed(t, receiver.Events(), ids[:1], ids[2:])
	if misses := r.trail("sink.miss", audit.StatusFailure); k.Missed != 5 || len(misses) != 2 || misses[0].ErrorCode != "cursor_overtaken" || misses[1].ErrorCode != audit.CodeLedgerMismatch {
		t.Errorf("the sink has missed %d, and the trail has %+v", k.Missed, misses)
	}
}

func TestWebhookTellsHowEachExportEndedThroughTheOutbox(t *testing.T) {
	t.Parallel()
	r := start(t, append(quickDelivery, "--outbox-retry-window=300ms", "--max-export-records=3")...)
	receiver := sinktest.Start(t)
	request := receiver.Request()
	request.Topic = audit.TopicExports
	id := r.createSink(request)
	r.send(3, noon(2), noon(1))
	ready := r.export(daysBack(2, 2))
	r.caughtUp(id)

	receiver.Answer(http.StatusInternalServerError)
	tooLarge := requestFor(daysBack(2, 1))
	tooLarge.Query = everyEvent
	failed := r.failed(r.request(tooLarge), audit.CodeTooManyRecords)
	k := r.awaitSink(id, "the notice is dead", func(k audit.Sink) bool { return k.Dead == 1 })
	dead := r.outbox(audit.OutboxDead)
	if len(dead) != 1 || dead[0].SinkID != id || !dead[0].Wanted || dead[0].Attempts < 2 || !strings.Contains(dead[0].LastError, "500") || k.Behind != 0 {
		t.Fatalf("the dead events are %+v, and the sink is %+v", dead, k)
	}
	if tasks, notices := r.metric("exhibit_outbox_dead_events"), r.metric("exhibit_sink_dead_notices"); tasks != "0" || notices != "1" {
		t.Errorf("the metrics count %s dead tasks and %s dead notices", tasks, notices)
	}
	receiver.Answer(http.StatusOK)
	_, err := r.Service.Requeue(t.Context(), r.Operator, dead[0].ID, "The receiver is back")
	test.Must(t, err)
	r.awaitSink(id, "the notice is delivered", func(k audit.Sink) bool { return k.Delivered == 2 })

	messages := receiver.Messages()
	first, last := messages[0], messages[len(messages)-1]
	if first.Type != "export.ready" || first.Export.ID != ready.ID || first.Export.Result != ready.Result || first.Export.ExpiresAt != ready.ExpiresAt || first.Export.Attempts != 1 {
		t.Errorf("got %+v, want to hear of %+v", first, ready)
	}
	if last.Type != "export.failed" || last.Export.ID != failed.ID || last.Export.ErrorCode != audit.CodeTooManyRecords || last.ID != dead[0].ID || messages[1].ID != last.ID {
		t.Errorf("got %+v, want to hear of %+v under one id", last, failed)
	}
}

func TestNoticeCommitsWithTheExportsEndOrNeitherDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickDelivery, withoutDelivery)
	request := sinktest.Start(t).Request()
	request.Topic = audit.TopicExports
	id := r.createSink(request)
	_, err := r.Service.CreateSink(t.Context(), r.Operator, audit.DefaultTenant, request)
	test.Must(t, err)
	r.SQL(`CREATE SEQUENCE refusals; ALTER TABLE outbox ADD CONSTRAINT no_notice CHECK (sink_id IS NULL OR nextval('refusals') < 0)`)
	x := r.request(requestFor(daysBack(1, 1)))
	r.eventually("the notice is refused", func() bool { return r.value(`SELECT is_called FROM refusals`) == "t" })
	if status := r.current(x).Status; !status.Active() {
		t.Fatalf("the export is %s without its notice", status)
	}
	r.SQL(`ALTER TABLE outbox DROP CONSTRAINT no_notice`)
	r.ready(x)
	if pending := r.outbox(audit.OutboxPending); len(pending) != 1 || pending[0].SinkID != id || pending[0].ExportID != x.ID {
		t.Errorf("the outbox has %+v, want one notice, for the tenant's own sink", pending)
	}
}
