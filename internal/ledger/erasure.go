package ledger

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"exhibit/internal/audit"
)

// MaxErased bounds the events of one erasure.
const MaxErased = 100_000

// ErasedEvent is all that an erasure leaves of an event.
type ErasedEvent struct {
	Leaf
	// Identity is its audit.IdentityDigest, by which a resend is known, or zero if it had none.
	Identity [16]byte
}

// ErasedEvents are in key order. Their text form is the base64 of their fields, in big-endian order.
type ErasedEvents []ErasedEvent

func (events ErasedEvents) encode() []byte {
	b := make([]byte, 0, len(events)*binary.Size(ErasedEvent{}))
	for _, e := range events {
		b = append(append(appendKey(b, e.Key), e.Digest[:]...), e.Identity[:]...)
	}
	return b
}

// MarshalText implements encoding.TextMarshaler.
func (events ErasedEvents) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, events.encode()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (events *ErasedEvents) UnmarshalText(text []byte) error {
	size := binary.Size(ErasedEvent{})
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(b)%size != 0 {
		return errors.New("not the base64 of whole erased events")
	}
	*events = make(ErasedEvents, len(b)/size)
	_, err = binary.Decode(b, binary.BigEndian, []ErasedEvent(*events))
	return err
}

// Find returns the index of the event with a key.
func (events ErasedEvents) Find(k audit.Key) (int, bool) {
	return slices.BinarySearchFunc(events, k, func(e ErasedEvent, k audit.Key) int { return e.Compare(k) })
}

// Range returns the time that the events span. There is at least one.
func (events ErasedEvents) Range() audit.Range {
	return audit.Range{From: events[0].Time, To: events[len(events)-1].Time + 1}
}

// Occasion says who had events erased, when and why. It names no subject.
type Occasion struct {
	ID          string       `json:"id"`
	Tenant      string       `json:"tenant"`
	At          audit.Micros `json:"at"`
	RequestedBy string       `json:"requested_by"`
	Reason      string       `json:"reason"`
}

// ErasureRecord is the ledger key's statement that some events of one day were erased on purpose.
type ErasureRecord struct {
	Occasion
	Day   audit.Day `json:"day"`
	Count int64     `json:"count"`
	// Root is that of a tree of their leaves, in key order. Remains is the hash of their ErasedEvents.
	Root      Hash              `json:"root"`
	Remains   Hash              `json:"remains"`
	PublicKey ed25519.PublicKey `json:"public_key"`
	Signature []byte            `json:"signature"`
}

// message holds a hash of the requester and the reason, so that it is short enough for any signing service.
func (r ErasureRecord) message() []byte {
	words := sha256.Sum256(appendText(appendText(nil, r.RequestedBy), r.Reason))
	b := appendInt(appendText(appendText([]byte(prefixErasure), r.ID), r.Tenant), r.At)
	b = appendInt(appendInt(append(b, words[:]...), r.Day), r.Count)
	return append(append(append(b, r.Root[:]...), r.Remains[:]...), r.PublicKey...)
}

// Sign returns the record, signed with a ledger key.
func (r ErasureRecord) Sign(key crypto.Signer) (_ ErasureRecord, err error) {
	if r.PublicKey, err = PublicKey(key); err == nil {
		r.Signature, err = Sign(key, r.message())
	}
	return r, err
}

// Signed reports whether the signature is valid under the record's own PublicKey.
func (r ErasureRecord) Signed() bool { return verify(r.PublicKey, r.message(), r.Signature) }

// Erasure has all that it takes to carry one out, also on a restored database.
type Erasure struct {
	Occasion
	PublicKey ed25519.PublicKey `json:"public_key,omitempty"`
	// Days ascend.
	Days []ErasedDay `json:"days"`
	// Rejects go with the events, and so do the packages and the queries of Exports, which name the subject. Neither list is signed.
	Rejects []string `json:"rejects"`
	Exports []string `json:"exports"`
}

// ErasedDay is the part of an Erasure that has a record of its own.
type ErasedDay struct {
	Day       audit.Day    `json:"day"`
	Events    ErasedEvents `json:"events"`
	Signature []byte       `json:"signature,omitempty"`
}

// Add adds an event, which follows the others in key order. Its Identity is as a store reads it back.
func (e *Erasure) Add(event *audit.Event) {
	if day := event.Time.Day(); len(e.Days) == 0 || e.Days[len(e.Days)-1].Day != day {
		e.Days = append(e.Days, ErasedDay{Day: day})
	}
	left, d := ErasedEvent{Leaf: LeafOf(e.Tenant, event)}, &e.Days[len(e.Days)-1]
	copy(left.Identity[:], event.Identity)
	d.Events = append(d.Events, left)
}

// Record returns the record of one of the erasure's days.
func (e Erasure) Record(d ErasedDay) ErasureRecord {
	return ErasureRecord{
		Occasion: e.Occasion, Day: d.Day, Count: int64(len(d.Events)), Root: RootOf(d.Events), Remains: sha256.Sum256(d.Events.encode()),
		PublicKey: e.PublicKey, Signature: d.Signature,
	}
}

// Count returns the number of its events.
func (e Erasure) Count() (n int64) {
	for _, d := range e.Days {
		n += int64(len(d.Events))
	}
	return n
}

// Span returns its first and its last day.
func (e Erasure) Span() audit.DaySpan {
	return audit.DaySpan{First: e.Days[0].Day, Last: e.Days[len(e.Days)-1].Day}
}

// Fingerprint identifies the erasure's events, whoever has signed it.
func (e Erasure) Fingerprint() Hash {
	sum := sha256.New()
	for _, d := range e.Days {
		sum.Write(d.Events.encode())
	}
	return Hash(sum.Sum(nil))
}

// SameAs reports whether two erasures differ in no more than their signatures.
func (e Erasure) SameAs(o Erasure) bool {
	return e.Occasion == o.Occasion && e.Fingerprint() == o.Fingerprint() && slices.Equal(e.Rejects, o.Rejects) && slices.Equal(e.Exports, o.Exports)
}

// Sign returns the erasure, with each day's record signed with a ledger key.
func (e Erasure) Sign(key crypto.Signer) (Erasure, error) {
	e.Days = slices.Clone(e.Days)
	for i, d := range e.Days {
		r, err := e.Record(d).Sign(key)
		if err != nil {
			return e, err
		}
		e.PublicKey, e.Days[i].Signature = r.PublicKey, r.Signature
	}
	return e, nil
}

// Check returns an error unless the erasure is well formed, and each of its records is signed by a ledger
// key of keys. If keys is nil, any key will do.
func (e Erasure) Check(keys KeyFile) error {
	if keys != nil && !keys.Trusts(LedgerKey, e.PublicKey) {
		return errors.New("it is not signed with a ledger key of the key file")
	}
	if n := e.Count(); n == 0 || n > MaxErased {
		return fmt.Errorf("it has %d events, and must have from 1 to %d", n, MaxErased)
	}
	for i, d := range e.Days {
		if len(d.Events) == 0 || i > 0 && d.Day <= e.Days[i-1].Day {
			return fmt.Errorf("%s is out of order, or has no event", d.Day)
		}
		for j, event := range d.Events {
			if event.Time.Day() != d.Day || j > 0 && event.Compare(d.Events[j-1].Key) <= 0 {
				return fmt.Errorf("the events of %s are out of order, or of another day", d.Day)
			}
		}
		if !e.Record(d).Signed() {
			return fmt.Errorf("the signature of its record of %s does not hold", d.Day)
		}
	}
	return nil
}
