package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"

	"exhibit/internal/audit"
)

// Postgres counts time from 2000-01-01.
const (
	epochDay    audit.Day    = 10_957
	epochMicros audit.Micros = 946_684_800_000_000
)

// registerTypes lets queries take and scan audit.Micros as timestamptz and
// audit.Day as date. NULL scans as zero.
func registerTypes(m *pgtype.Map) {
	instant := &pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID,
		Codec: offsetCodec[audit.Micros]{Codec: &pgtype.TimestamptzCodec{}, epoch: epochMicros, size: 8}}
	day := &pgtype.Type{Name: "date", OID: pgtype.DateOID,
		Codec: offsetCodec[audit.Day]{Codec: pgtype.DateCodec{}, epoch: epochDay, size: 4}}
	m.RegisterTypes([]*pgtype.Type{
		instant, {Name: "_timestamptz", OID: pgtype.TimestamptzArrayOID, Codec: &pgtype.ArrayCodec{ElementType: instant}},
		day, {Name: "_date", OID: pgtype.DateArrayOID, Codec: &pgtype.ArrayCodec{ElementType: day}},
	})
	for _, oid := range []uint32{pgtype.TimestamptzArrayOID, pgtype.Int4ArrayOID, pgtype.ByteaArrayOID, pgtype.TextArrayOID} {
		array, _ := m.TypeForOID(oid)
		m.RegisterType(&pgtype.Type{Name: array.Name, OID: oid, Codec: binaryArrayCodec{array.Codec}})
	}
}

// offsetCodec adds T, a big-endian count of size bytes from epoch, to what a
// codec handles in the binary format.
type offsetCodec[T ~int32 | ~int64] struct {
	pgtype.Codec
	epoch T
	size  int
}

func (c offsetCodec[T]) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(T); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

func (c offsetCodec[T]) PlanScan(m *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*T); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanScan(m, oid, format, target)
}

func (c offsetCodec[T]) Encode(value any, buf []byte) ([]byte, error) {
	var wide [8]byte
	binary.BigEndian.PutUint64(wide[:], uint64(value.(T)-c.epoch))
	return append(buf, wide[8-c.size:]...), nil
}

func (c offsetCodec[T]) Scan(src []byte, target any) error {
	var v T
	for _, b := range src {
		v = v<<8 | T(b)
	}
	if src != nil {
		v += c.epoch
	}
	*target.(*T) = v
	return nil
}

// orNull returns nil for the zero time.
func orNull(m audit.Micros) *audit.Micros {
	if m == 0 {
		return nil
	}
	return &m
}
