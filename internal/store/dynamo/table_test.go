package dynamo_test

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/store/dynamo"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/store/storetest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

func open(t *testing.T, db *postgres.DB, url string) (*dynamo.Store, error) {
	l, err := dynamo.ParseURL(url, nil)
	if err != nil {
		return nil, err
	}
	return dynamo.Open(t.Context(), dynamo.Config{Location: l, DB: db.External, Tenants: db.Tenants})
}

func TestBadURLsAreRefusedWithTheirCause(t *testing.T) {
	const provisioned = "dynamodb://events?read_capacity=5&write_capacity=5&"
	for url, cause := range map[string]string{
		"postgres://events":                          "not of the form",
		"dynamodb://key:hunter2@events":              "credentials belong in",
		"dynamodb://x":                               "3 to 255",
		"dynamodb://events/more":                     "3 to 255",
		"dynamodb://events?regoin=eu-west-1":         `"regoin" is not a known setting`,
		"dynamodb://events?endpoint=localhost:8000":  "neither http",
		"dynamodb://events?use_fips_endpoint=please": "neither true nor false",
		"dynamodb://events?read_capacity=5":          "needs both",
		"dynamodb://events?write_capacity=-1":        "above 0",
		"dynamodb://events?write_max_capacity=50":    "auto scaling needs",
		provisioned + "read_max_capacity=4":          "below the capacity",
		provisioned + "target_utilization=95":        "from 20 to 90",
	} {
		if _, err := dynamo.ParseURL(url, nil); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", url, err, cause)
		}
	}
}

// hostRecorder answers every request itself, so that none leaves the process.
type hostRecorder struct{ host string }

func (r *hostRecorder) Do(request *http.Request) (*http.Response, error) {
	r.host = request.URL.Host
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: http.NoBody}, nil
}

func TestFIPSIsChosenByTheURLThenTheFlagThenTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		setting     string
		flag        *bool
		environment string
		want        bool
	}{
		{"", nil, "", false},
		{"", nil, "true", true},
		{"", new(false), "true", false},
		{"", new(true), "false", true},
		{"&use_fips_endpoint=false", new(true), "true", false},
		{"&use_fips_endpoint=true", new(false), "false", true},
	} {
		t.Setenv("AWS_USE_FIPS_ENDPOINT", c.environment)
		l, err := dynamo.ParseURL("dynamodb://events?region=us-east-1"+c.setting, c.flag)
		test.Must(t, err)
		var recorder hostRecorder
		client, err := dynamo.Connect(t.Context(), l, &recorder)
		test.Must(t, err)
		if _, err := client.Describe(t.Context()); err == nil || recorder.host == "" || strings.Contains(recorder.host, "fips") != c.want {
			t.Errorf("%+v chooses %q (%v)", c, recorder.host, err)
		}
	}
	_, err := dynamo.Connect(t.Context(), dynamo.Location{Table: "events", Endpoint: "http://127.0.0.1", FIPS: new(true)}, &hostRecorder{})
	if audit.CodeOf(err) != "invalid_url" {
		t.Errorf("FIPS with another endpoint gives %v", err)
	}
}

func TestTableIsOnDemandAndPlainUnlessAsked(t *testing.T) {
	t.Parallel()
	table := dynamotest.NewTable(t, &dynamotest.Faults{})
	store, err := open(t, storetest.OpenDB(t), table.URL)
	test.Must(t, err)
	_, err = store.Append(t.Context(), audit.DefaultTenant, []audit.Event{storetest.Event("a", audit.MicrosOf(time.Now()))})
	test.Must(t, err)
	description, err := table.Direct.Describe(t.Context())
	test.Must(t, err)
	ttl, err := table.Direct.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: &table.Direct.Table})
	test.Must(t, err)
	if description.BillingModeSummary.BillingMode != types.BillingModePayPerRequest ||
		ttl.TimeToLiveDescription.TimeToLiveStatus != types.TimeToLiveStatusDisabled || table.Items()[0]["Expires"] != nil {
		t.Errorf("the table is %s, its TTL %s, and its item %v", description.BillingModeSummary.BillingMode, ttl.TimeToLiveDescription.TimeToLiveStatus, table.Items()[0])
	}
}

func TestProcessesThatStartTogetherSetUpTableAndIndexAlike(t *testing.T) {
	t.Parallel()
	ctx, db, table := t.Context(), storetest.OpenDB(t), dynamotest.NewTable(t, &dynamotest.Faults{Throttle: 0.1})
	var starts errgroup.Group
	for range 3 {
		starts.Go(func() error {
			_, err := open(t, db, table.URL+"&read_capacity=5&write_capacity=7&read_max_capacity=50&write_max_capacity=70&point_in_time_recovery=true&ttl=true")
			return err
		})
	}
	test.Must(t, starts.Wait())

	name := &table.Direct.Table
	description, err := table.Direct.Describe(ctx)
	test.Must(t, err)
	for _, units := range []*types.ProvisionedThroughputDescription{description.ProvisionedThroughput, description.GlobalSecondaryIndexes[0].ProvisionedThroughput} {
		if *units.ReadCapacityUnits != 5 || *units.WriteCapacityUnits != 7 {
			t.Errorf("got %d and %d units, want 5 and 7", *units.ReadCapacityUnits, *units.WriteCapacityUnits)
		}
	}
	backups, err := table.Direct.DescribeContinuousBackups(ctx, &dynamodb.DescribeContinuousBackupsInput{TableName: name})
	test.Must(t, err)
	if status := backups.ContinuousBackupsDescription.PointInTimeRecoveryDescription.PointInTimeRecoveryStatus; status != types.PointInTimeRecoveryStatusEnabled {
		t.Errorf("point-in-time recovery is %s", status)
	}
	ttl, err := table.Direct.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: name})
	test.Must(t, err)
	if d := ttl.TimeToLiveDescription; d.TimeToLiveStatus != types.TimeToLiveStatusEnabled || *d.AttributeName != "Expires" {
		t.Errorf("time to live is %s", d.TimeToLiveStatus)
	}

	cfg, err := config.LoadDefaultConfig(ctx, config.WithBaseEndpoint(table.Direct.Endpoint))
	test.Must(t, err)
	policies, err := scaling.NewFromConfig(cfg).DescribeScalingPolicies(ctx, &scaling.DescribeScalingPoliciesInput{ServiceNamespace: "dynamodb"})
	test.Must(t, err)
	var scaled []string
	for _, p := range policies.ScalingPolicies {
		if strings.Contains(*p.ResourceId, *name) {
			scaled = append(scaled, strings.TrimPrefix(string(p.ScalableDimension), "dynamodb:"))
		}
	}
	slices.Sort(scaled)
	if want := []string{"index:ReadCapacityUnits", "index:WriteCapacityUnits", "table:ReadCapacityUnits", "table:WriteCapacityUnits"}; !slices.Equal(scaled, want) {
		t.Errorf("auto scaling covers %v, want %v", scaled, want)
	}
}

func TestAnotherProgramsTableIsRefused(t *testing.T) {
	t.Parallel()
	table := dynamotest.NewTable(t, &dynamotest.Faults{})
	table.CreateOldTeleport()
	if _, err := open(t, storetest.OpenDB(t), table.URL); audit.CodeOf(err) != "foreign_table" {
		t.Errorf("got %v", err)
	}
}

func TestSessionIsSearchedInTheTableWithoutLag(t *testing.T) {
	t.Parallel()
	var indexQueries atomic.Int64
	table := dynamotest.NewTable(t, &dynamotest.Faults{Lag: time.Hour, Before: func(operation string, body []byte) error {
		if operation == "Query" && bytes.Contains(body, []byte(dynamo.DateIndex)) {
			indexQueries.Add(1)
		}
		return nil
	}})
	store, err := open(t, storetest.OpenDB(t), table.URL)
	test.Must(t, err)
	e := storetest.Event("a", audit.MicrosOf(time.Now()))
	e.SessionID = "s"
	_, err = store.Append(t.Context(), audit.DefaultTenant, []audit.Event{e})
	test.Must(t, err)
	// The ledger check reads the index, and would never see this one.
	planted := table.Items()[0]
	delete(planted, "CreatedAtDate")
	planted["EventKey"] = &types.AttributeValueMemberS{Value: e.Time.String() + "#planted"}
	table.Put(planted)

	found, err := store.Search(t.Context(), audit.Query{Tenant: audit.DefaultTenant, Range: audit.AllTime(), Filter: audit.Filter{Exact: audit.Exact{SessionID: "s"}}}, 10)
	if err != nil || len(found) != 1 || indexQueries.Load() != 0 {
		t.Errorf("got %d events and %v, after %d queries of the index", len(found), err, indexQueries.Load())
	}
}

func TestLastingThrottlingTellsTheSenderToRetry(t *testing.T) {
	t.Parallel()
	faults := &dynamotest.Faults{}
	db := storetest.OpenDB(t)
	store, err := dynamo.Open(t.Context(), dynamo.Config{Location: dynamotest.NewTable(t, faults).Direct.Location, HTTPClient: faults, DB: db.External, Tenants: db.Tenants})
	test.Must(t, err)
	faults.Throttle = 1
	_, err = store.Append(t.Context(), audit.DefaultTenant, []audit.Event{storetest.Event("a", audit.MicrosOf(time.Now()))})
	if refusal, ok := errors.AsType[*audit.Error](err); !ok || refusal.Kind != audit.Unavailable || refusal.RetryAfter == 0 || faults.Injected("throttle") < 10 {
		t.Errorf("got %v after %d tries", err, faults.Injected("throttle"))
	}
}
