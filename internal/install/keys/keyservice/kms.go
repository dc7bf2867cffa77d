package keyservice

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/smithy-go/logging"

	"exhibit/internal/audit"
)

// maxKMSMessage is the most that KMS signs. Only a manifest of version 1 can be longer.
const maxKMSMessage = 4096

// kmsKey is a key's id, alias or ARN. A version's id is the ARN of the key itself, so that
// moving an alias never changes the key under a signer.
type kmsKey struct {
	client *kms.Client
	name   string
}

func openKMS(name string, settings url.Values) (Key, error) {
	if err := onlySettings(settings, "region", "endpoint"); err != nil {
		return nil, err
	}
	inARN, _ := arn.Parse(name) // an id or an alias has no region
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithRegion(cmp.Or(settings.Get("region"), inARN.Region)), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("the key has no region; add ?region=… to its URL, or set AWS_REGION")
	}
	return kmsKey{name: name, client: kms.NewFromConfig(cfg, func(o *kms.Options) {
		o.Retryer = awsretry.AddWithMaxBackoffDelay(o.Retryer, 500*time.Millisecond)
		if endpoint := settings.Get("endpoint"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
	})}, nil
}

func (k kmsKey) Versions(ctx context.Context) ([]Version, error) {
	answer, err := k.client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &k.name})
	if _, missing := errors.AsType[*types.NotFoundException](err); missing {
		return nil, fmt.Errorf("%w: AWS KMS has no such key in %s", ErrWrongKey, k.client.Options().Region)
	}
	_, symmetric := errors.AsType[*types.UnsupportedOperationException](err)
	if err != nil && !symmetric {
		return nil, err
	}
	if !symmetric {
		parsed, _ := x509.ParsePKIXPublicKey(answer.PublicKey) // what it cannot parse is no Ed25519 key either
		if public, ok := parsed.(ed25519.PublicKey); ok {
			return []Version{{aws.ToString(answer.KeyId), public}}, nil
		}
	}
	return nil, fmt.Errorf("%w: its key spec must be %s", ErrWrongKey, types.KeySpecEccNistEdwards25519)
}

func (k kmsKey) Sign(ctx context.Context, id string, message []byte) ([]byte, error) {
	if len(message) > maxKMSMessage {
		return nil, audit.Errorf(audit.Conflict, audit.CodeManifestTooLarge, "the manifest has %d bytes, and AWS KMS signs at most %d", len(message), maxKMSMessage).
			WithHint("ask for a package of version 2, whose manifest is always short enough")
	}
	answer, err := k.client.Sign(ctx, &kms.SignInput{
		KeyId: &id, Message: message, MessageType: types.MessageTypeRaw, SigningAlgorithm: types.SigningAlgorithmSpecEd25519Sha512,
	})
	if err != nil {
		return nil, err
	}
	return answer.Signature, nil
}

func (kmsKey) AddVersion(context.Context) error {
	return errors.New("it is listed already, and AWS KMS cannot rotate a key that signs; create another, and name that or point the alias at it")
}
