package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/version"
)

func TestProcessWithoutTheAPIReportsItsVersion(t *testing.T) {
	t.Parallel()
	s := servertest.StartWith(t, servertest.Options{Args: []string{"--redis-url=" + env.Redis(t), "--roles=worker"}})
	answer, err := http.Get(s.URL + "/metrics")
	test.Must(t, err)
	defer answer.Body.Close()
	metrics, err := io.ReadAll(answer.Body)
	test.Must(t, err)
	if want := `exhibit_build_info{version="` + version.String() + `"} 1`; !strings.Contains(string(metrics), want) {
		t.Errorf("the metrics lack %s", want)
	}
}
