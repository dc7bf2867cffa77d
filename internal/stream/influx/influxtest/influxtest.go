// Package influxtest gives tests a real InfluxDB behind a proxy that counts
// writes and can make them fail.
package influxtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"exhibit/internal/stream/influx"
	"exhibit/internal/test/env"
)

// Fault is what the proxy does to writes.
type Fault int32

// The faults.
const (
	None Fault = iota
	// LoseAnswer stores the points and answers 503.
	LoseAnswer
	// Hang stores the points and never answers.
	Hang
)

// Server is an InfluxDB with one database.
type Server struct {
	*env.Server
	// Flags point at the proxy.
	Flags influx.Flags
	// Requests and Lines count the writes that InfluxDB has answered.
	Requests, Lines atomic.Int64

	t      testing.TB
	client *http.Client
	fault  atomic.Int32
}

// Start starts a server that lives as long as the test.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Server: env.StartInflux(t), t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	proxy := httptest.NewServer(http.HandlerFunc(s.forward))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	s.Flags = influx.Flags{InfluxURL: proxy.URL, InfluxBucket: "metrics"}
	s.Query("CREATE DATABASE metrics")
	return s
}

// Args returns Flags as a command line.
func (s *Server) Args() []string {
	return []string{"--influx-url=" + s.Flags.InfluxURL, "--influx-bucket=" + s.Flags.InfluxBucket}
}

// Fail sets the fault for the writes that follow.
func (s *Server) Fail(f Fault) { s.fault.Store(int32(f)) }

func (s *Server) forward(w http.ResponseWriter, r *http.Request) {
	fault := Fault(s.fault.Load())
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	answer, err := s.client.Post(s.URL+r.URL.RequestURI(), "text/plain", bytes.NewReader(body))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer answer.Body.Close()
	s.Lines.Add(int64(bytes.Count(body, []byte("\n"))))
	s.Requests.Add(1)
	switch fault {
	case Hang:
		<-r.Context().Done()
	case LoseAnswer:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		for name, values := range answer.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, answer.Body) // fails only if the client has disconnected
	}
}

// Series is a part of a query's answer. A row of a SELECT starts with its time.
type Series struct {
	Tags   map[string]string
	Values [][]any
}

// Query runs one InfluxQL statement.
func (s *Server) Query(statement string) []Series {
	s.t.Helper()
	answer, err := s.client.PostForm(s.URL+"/query", url.Values{"db": {"metrics"}, "q": {statement}})
	if err != nil {
		s.t.Fatal(err)
	}
	defer answer.Body.Close()
	var body struct {
		Results []struct {
			Series []Series
			Error  string
		}
	}
	if err := json.NewDecoder(answer.Body).Decode(&body); err != nil || len(body.Results) != 1 || body.Results[0].Error != "" {
		s.t.Fatalf("%s: %s, %+v, %v", statement, answer.Status, body, err)
	}
	return body.Results[0].Series
}

// Number returns the last value of a statement's first row, or 0 if it has none.
func (s *Server) Number(statement string) float64 {
	s.t.Helper()
	for _, series := range s.Query(statement) {
		row := series.Values[0]
		return row[len(row)-1].(float64)
	}
	return 0
}
