// Package ledger defines what is hashed and signed: leaves, batches, segments,
// days, heads, attestations and erasures. It does no I/O. docs/package-format.md specifies the bytes.
package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"
)

// Each kind of thing that is hashed or signed starts with its own prefix, so that
// one kind cannot be passed off as another.
const (
	prefixDetails  = "exhibit.details.v1\n"
	prefixEvent    = "exhibit.event.v1\n"
	prefixBatch    = "exhibit.batch.v1\n"
	prefixSegment  = "exhibit.segment.v1\n"
	prefixDay      = "exhibit.day.v1\n"
	prefixHead     = "exhibit.head.v1\n"
	prefixRollback = "exhibit.rollback.v1\n"
	prefixMatches  = "exhibit.matches.v1\n"
	prefixErasure  = "exhibit.erasure.v1\n"
	prefixAttest   = "exhibit.attestation.v1\n"
)

// Hash is a SHA-256 value. Its text form is lower-case hex.
type Hash [sha256.Size]byte

// String returns the hash in hex.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(b []byte) error {
	if len(b) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("a hash has 64 hex digits, not %d", len(b))
	}
	_, err := hex.Decode(h[:], b)
	return err
}

// hashLeaf is RFC 6962's hash of a leaf.
func hashLeaf(data []byte) Hash {
	var buf [160]byte
	return sha256.Sum256(append(buf[:1], data...))
}

// hashChildren is RFC 6962's hash of an inner node.
func hashChildren(left, right []byte) []byte {
	buf := [1 + 2*sha256.Size]byte{1}
	copy(buf[1:], left)
	copy(buf[1+sha256.Size:], right)
	sum := sha256.Sum256(buf[:])
	return sum[:]
}

var ranges = &compact.RangeFactory{Hash: hashChildren}

// Tree is a run of consecutive leaves of an RFC 6962 tree, held as a compact
// range: logarithmic in size however many leaves it covers.
type Tree struct{ r *compact.Range }

// NewTree returns an empty run that starts at leaf begin.
func NewTree(begin uint64) Tree { return Tree{ranges.NewEmptyRange(begin)} }

// End returns the index of the next leaf.
func (t Tree) End() uint64 { return t.r.End() }

// Append adds one leaf hash.
func (t Tree) Append(leaf Hash) {
	if err := t.r.Append(leaf[:], nil); err != nil {
		panic("ledger: " + err.Error()) // only a corrupt range fails, and Extend accepts none
	}
}

// Nodes returns the subtree hashes that cover the run, from left to right.
func (t Tree) Nodes() []Hash {
	nodes := make([]Hash, len(t.r.Hashes()))
	for i, h := range t.r.Hashes() {
		nodes[i] = Hash(h)
	}
	return nodes
}

// Extend adds the leaves up to end, given as the Nodes of a run over them.
func (t Tree) Extend(end uint64, nodes []Hash) error {
	hashes := make([][]byte, len(nodes))
	for i, node := range nodes {
		hashes[i] = node[:]
	}
	run, err := ranges.NewRange(t.End(), end, hashes)
	if err != nil {
		return fmt.Errorf("extend tree: %w", err)
	}
	return t.r.AppendRange(run, nil)
}

// Join adds a run that starts where t ends.
func (t Tree) Join(next Tree) {
	if err := t.r.AppendRange(next.r, nil); err != nil {
		panic("ledger: " + err.Error()) // next does not start where t ends
	}
}

// NodeCount returns how many Nodes cover the leaves from begin to end.
func NodeCount(begin, end uint64) int { return compact.RangeSize(begin, end) }

// Frontier is the stored form of the Nodes of a tree's first leaves: all that it takes to add more.
type Frontier []byte

// Frontier returns that of a run that starts at leaf 0.
func (t Tree) Frontier() Frontier { return bytes.Join(t.r.Hashes(), nil) }

// Resume returns the run of the first n leaves, if f has the right size for that. Anyone can make
// such a Frontier, so compare the tree's Root with a signed one.
func (f Frontier) Resume(n int64) (Tree, bool) {
	if n < 0 || len(f) != NodeCount(0, uint64(n))*sha256.Size {
		return Tree{}, false
	}
	run, err := ranges.NewRange(0, uint64(n), slices.Collect(slices.Chunk([]byte(f), sha256.Size)))
	return Tree{run}, err == nil
}

// Root returns the root of a run that starts at leaf 0.
func (t Tree) Root() Hash {
	root, err := t.r.GetRootHash(nil)
	if err != nil {
		panic("ledger: " + err.Error()) // the run does not start at leaf 0
	}
	if root == nil {
		return sha256.Sum256(nil)
	}
	return Hash(root)
}

// TreeOf returns the tree whose leaves are items.
func TreeOf[T interface{ Hash() Hash }](items []T) Tree {
	tree := NewTree(0)
	for _, item := range items {
		tree.Append(item.Hash())
	}
	return tree
}

// RootOf returns the root of that tree.
func RootOf[T interface{ Hash() Hash }](items []T) Hash { return TreeOf(items).Root() }

// appendInt appends eight bytes, big-endian, in two's complement.
func appendInt[T ~int64 | ~int32](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// appendText appends a four-byte length and the text.
func appendText(b []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...)
}
