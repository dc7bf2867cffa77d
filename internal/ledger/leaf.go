package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"exhibit/internal/audit"
)

// LeafSize is the size of a leaf in storage.
const LeafSize = 8 + 8 + 4 + sha256.Size

// Leaf represents one event in the ledger. The tree hashes its time and digest.
// The rest of the key, which the digest covers, is kept to find the event's row.
type Leaf struct {
	audit.Key
	Digest Hash
}

// Commit returns the salted hash of an event's details, which the leaf covers in
// their place. The salt also keeps an event that a package does not show from
// being guessed from its digest.
func Commit(salt [16]byte, details []byte) Hash {
	buf := make([]byte, 0, 1024)
	buf = append(append(append(buf, prefixDetails...), salt[:]...), details...)
	return sha256.Sum256(buf)
}

// LeafOf returns the leaf of a tenant's event.
func LeafOf(tenant string, e *audit.Event) Leaf {
	buf := make([]byte, 0, 512)
	buf = appendKey(appendText(append(buf, prefixEvent...), tenant), e.Key)
	for _, text := range e.Texts() {
		buf = appendText(buf, *text)
	}
	return Leaf{Key: e.Key, Digest: sha256.Sum256(append(buf, e.Commitment[:]...))}
}

// Hash returns the leaf's hash in its segment's tree.
func (l Leaf) Hash() Hash {
	buf := make([]byte, 0, 8+sha256.Size)
	return hashLeaf(append(appendInt(buf, l.Time), l.Digest[:]...))
}

func appendKey(b []byte, k audit.Key) []byte {
	return binary.BigEndian.AppendUint32(appendInt(appendInt(b, k.Time), k.ReceivedAt), k.Position)
}

// EncodeLeaves returns the stored form of leaves.
func EncodeLeaves(leaves []Leaf) []byte {
	b := make([]byte, 0, len(leaves)*LeafSize)
	for _, l := range leaves {
		b = append(appendKey(b, l.Key), l.Digest[:]...)
	}
	return b
}

// DecodeLeaves reverses EncodeLeaves.
func DecodeLeaves(b []byte) ([]Leaf, error) {
	if len(b)%LeafSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a whole number of leaves", len(b))
	}
	leaves := make([]Leaf, len(b)/LeafSize)
	for i := range leaves {
		leaves[i] = Leaf{
			Key: audit.Key{
				Time:       audit.Micros(binary.BigEndian.Uint64(b)),
				ReceivedAt: audit.Micros(binary.BigEndian.Uint64(b[8:])),
				Position:   binary.BigEndian.Uint32(b[16:]),
			},
			Digest: Hash(b[20:LeafSize]),
		}
		b = b[LeafSize:]
	}
	return leaves, nil
}
