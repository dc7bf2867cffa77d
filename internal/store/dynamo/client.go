package dynamo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/logging"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

const (
	// maxAttempts gives a throttled request about five seconds of pauses.
	maxAttempts    = 12
	requestTimeout = 10 * time.Second
	// inFlight bounds the requests that one operation has under way.
	inFlight = 64
)

// Client reaches one table. It retries throttling and outages with backoff.
type Client struct {
	*dynamodb.Client
	Location
	config aws.Config
}

// Connect finds the region and the credentials, as AWS's own tools do. It sends
// nothing. httpClient may be nil.
func Connect(ctx context.Context, l Location, httpClient aws.HTTPClient) (*Client, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(l.Region),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = 16*inFlight, 16*inFlight
		})),
		config.WithRetryer(func() aws.Retryer {
			return awsretry.NewStandard(func(o *awsretry.StandardOptions) {
				// The default quota would end all retries after a short burst of throttling.
				o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
				o.Backoff = awsretry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return Backoff.Jittered(attempt), nil })
			})
		}),
	}
	if l.FIPS != nil {
		state := aws.FIPSEndpointStateDisabled
		if *l.FIPS {
			state = aws.FIPSEndpointStateEnabled
		}
		options = append(options, config.WithUseFIPSEndpoint(state))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return nil, audit.Errorf(audit.Invalid, "invalid_url", "the table %s has no region", l.Table).
			WithHint("add ?region=… to its URL, or set AWS_REGION")
	}
	if httpClient != nil {
		cfg.HTTPClient = httpClient
	}
	c := &Client{Location: l, config: cfg}
	c.Client = dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		if l.Endpoint != "" {
			o.BaseEndpoint = &l.Endpoint
		}
	})
	if o := c.Options(); o.BaseEndpoint != nil && o.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled {
		return nil, audit.Errorf(audit.Invalid, "invalid_url", "the table %s cannot use both AWS's FIPS endpoint and a custom endpoint", l.Table).
			WithHint("remove endpoint from its URL, or add use_fips_endpoint=false")
	}
	return c, nil
}

// Backoff paces repeated calls to DynamoDB.
var Backoff = retry.Backoff{First: 10 * time.Millisecond, Max: 1500 * time.Millisecond}

// pause waits after the given attempt, longer for each.
func pause(ctx context.Context, attempt int) error {
	return retry.Sleep(ctx, Backoff.Jittered(attempt))
}

// Pages yields a query's pages up to the last, empty ones included: only a
// missing next key ends a query.
func (c *Client) Pages(ctx context.Context, in dynamodb.QueryInput) iter.Seq2[*dynamodb.QueryOutput, error] {
	return func(yield func(*dynamodb.QueryOutput, error) bool) {
		for {
			page, err := c.Query(ctx, &in)
			if !yield(page, err) || err != nil || len(page.LastEvaluatedKey) == 0 {
				return
			}
			in.ExclusiveStartKey = page.LastEvaluatedKey
		}
	}
}

// unavailable returns an error that tells the caller to try again.
func unavailable(message string) error { return audit.Outage("unavailable", message) }

// failure adds the operation to err. If the SDK ran out of retries, the result is an unavailable error
// that still wraps the cause for the log.
func failure(operation string, err error) error {
	if err == nil || audit.CodeOf(err) != "" {
		return err
	}
	if _, exhausted := errors.AsType[*awsretry.MaxAttemptsError](err); exhausted {
		return fmt.Errorf("%s: %w: %w", operation, unavailable("DynamoDB is throttling or does not answer"), err)
	}
	return fmt.Errorf("%s: %w", operation, err)
}
