package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

// location is what an s3:// URL says.
type location struct {
	bucket string
	// prefix is empty or ends in "/".
	prefix     string
	endpoint   *url.URL
	region     string
	objectLock bool
}

func parseLocation(u *url.URL) (location, error) {
	l := location{bucket: u.Host}
	if u.User != nil {
		return l, errors.New("credentials belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(l.bucket); err != nil {
		return l, err
	}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		if checkKey(prefix) != nil {
			return l, errors.New("the prefix is not a plain path")
		}
		l.prefix = prefix + "/"
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return l, errors.New("the settings after ? are malformed")
	}
	for name := range query {
		if name != "endpoint" && name != "region" && name != "object_lock" {
			return l, fmt.Errorf("%q is not one of the settings endpoint, region and object_lock", name)
		}
	}
	if l.objectLock, err = strconv.ParseBool(cmp.Or(query.Get("object_lock"), "false")); err != nil {
		return l, errors.New("object_lock is neither true nor false")
	}
	l.region = cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	e, err := url.Parse(cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || e.User != nil || strings.Trim(e.Path, "/") != "" {
		return l, errors.New("the endpoint is neither http://host:port nor https://host:port")
	}
	l.endpoint = e
	return l, nil
}

// credentialSources lists where credentials are looked for, in order.
func credentialSources(getenv func(string) string) []credentials.Provider {
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.EnvMinio{}, &credentials.FileAWSCredentials{}}
	// IAM asks the instance metadata service unless one of these sends it elsewhere.
	elsewhere := cmp.Or(getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
	if elsewhere != "" || !strings.EqualFold(getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		sources = append(sources, &credentials.IAM{})
	}
	return sources
}

func openBucket(ctx context.Context, u *url.URL) (audit.Archive, error) {
	l, err := parseLocation(u)
	if err != nil {
		return nil, fmt.Errorf("archive URL: %w\n%s", err, urlHint)
	}
	secure := l.endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, fmt.Errorf("open archive: %w", err)
	}
	core, err := minio.NewCore(l.endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials(credentialSources(os.Getenv)),
		Secure:     secure,
		Transport:  transport,
		Region:     l.region,
		MaxRetries: 4, // about a second; longer outages are for the caller's own retries
	})
	if err != nil {
		return nil, fmt.Errorf("open archive: %w", err)
	}
	b := &bucket{core: core, http: &http.Client{Transport: transport}, name: l.bucket, prefix: l.prefix}
	if err := b.ensure(ctx, l); err != nil {
		return nil, fmt.Errorf("%w\nhint: check the archive URL's endpoint and region, and the AWS credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role)",
			scrub("open bucket "+l.bucket, "", err))
	}
	if l.objectLock {
		if err := b.requireLock(ctx); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// requireLock retries for two seconds: MinIO shows a bucket that another process
// is making before it shows that bucket's settings.
func (b *bucket) requireLock(ctx context.Context) error {
	for range 20 {
		if can, err := b.CanLock(ctx); can || err != nil {
			return err
		}
		_ = retry.Sleep(ctx, 100*time.Millisecond) // the next call reports that ctx has ended
	}
	return fmt.Errorf("the bucket %s exists without Object Lock\nhint: name a new bucket, which is then made with it, or leave out object_lock=true", b.name)
}

// ensure creates the bucket if it is missing. It checks by listing, which needs
// no rights outside the prefix and, unlike HEAD, says why it was refused.
func (b *bucket) ensure(ctx context.Context, l location) error {
	var err error
	for o := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, MaxKeys: 1}) {
		err = o.Err
		break
	}
	if errorCode(err) != minio.NoSuchBucket {
		return cmp.Or(err, ctx.Err())
	}
	err = b.core.MakeBucket(ctx, b.name, minio.MakeBucketOptions{Region: l.region, ObjectLocking: l.objectLock})
	if errorCode(err) == minio.BucketAlreadyOwnedByYou { // another process was quicker
		return nil
	}
	return err
}
