package otlp

import (
	"encoding/json"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Response is an ExportLogsServiceResponse. It is a partial success if any record was rejected.
func Response(rejected int, message string, isJSON bool) []byte {
	if !isJSON && rejected == 0 {
		return nil
	}
	if !isJSON {
		return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), numberAndText(rejected, message))
	}
	type partialSuccess struct {
		Rejected int    `json:"rejectedLogRecords,string"`
		Message  string `json:"errorMessage"`
	}
	body, _ := json.Marshal(struct { // numbers and strings always encode
		Partial partialSuccess `json:"partialSuccess,omitzero"`
	}{partialSuccess{rejected, message}})
	return body
}

// Status is the google.rpc.Status that a refusal has as its body. OTLP makes no use of its code, which is "unknown".
func Status(message string, isJSON bool) []byte {
	const unknown = 2
	if !isJSON {
		return numberAndText(unknown, message)
	}
	body, _ := json.Marshal(struct { // numbers and strings always encode
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{unknown, message})
	return body
}

// numberAndText encodes a message of these two fields.
func numberAndText(n int, text string) []byte {
	b := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(n))
	return protowire.AppendString(protowire.AppendTag(b, 2, protowire.BytesType), strings.ToValidUTF8(text, "\uFFFD"))
}

// Rejected reads a receiver's ExportLogsServiceResponse: how many records it has dropped, and why.
func Rejected(response []byte, isJSON bool) (records int64, message string) {
	answer := value{bytes: response}
	if isJSON {
		answer = value{json: string(response)}
	}
	answer.each(schema{1: "partialSuccess"}, func(_ string, partial value) {
		partial.each(schema{1: "rejectedLogRecords", 2: "errorMessage"}, func(name string, field value) {
			if name == "errorMessage" {
				message = field.text()
			} else {
				records, _ = strconv.ParseInt(field.integer(), 10, 64) // what is no number rejects nothing
			}
		})
	})
	return records, message
}
