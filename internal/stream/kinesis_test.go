package stream_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"exhibit/internal/stream/kinesis"
	"exhibit/internal/test"
)

func TestAReaderKeepsItsPlaceWhenItsIteratorExpires(t *testing.T) {
	t.Parallel()
	p := newProducer(t)
	p.put("a", "b", "c")
	prefix, endpoint, _ := strings.Cut(p.url, "endpoint=")
	target, err := url.Parse(endpoint)
	test.Must(t, err)
	var reads, iterators atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch call := r.Header.Get("X-Amz-Target"); {
		case strings.HasSuffix(call, ".GetShardIterator"):
			iterators.Add(1)
		case reads.Add(1) == 2:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"__type":"ExpiredIteratorException"}`)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	source, err := kinesis.Open(t.Context(), prefix+"endpoint="+proxy.URL)
	test.Must(t, err)
	reader, got := source.Read("shardId-000000000000", ""), ""
	for range 4 {
		page, err := reader.Next(t.Context(), 1)
		if err != nil {
			got += "!"
		}
		for _, r := range page.Records {
			got += string(r.Data)
		}
	}
	equal(t, "records", got, "a!bc")
	equal(t, "iterators", iterators.Load(), 2)
}
