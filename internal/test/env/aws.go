package env

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"exhibit/internal/test"
)

var (
	sharedMinIO = shared(prepareMinIO)
	sharedMoto  = shared(prepareMoto)
)

// Bucket returns the s3:// URL of a bucket that does not exist yet, on a MinIO
// that the tests of this process share. The URL has a query, so more settings
// are added with "&". The credentials are in the environment.
func Bucket(t testing.TB) string {
	t.Helper()
	s, err := sharedMinIO()
	test.Must(t, err)
	return bucketURL(s.Addr, fmt.Sprintf("test-%d", serial.Add(1)))
}

// StartMinIO starts a private MinIO. Its URL names a bucket that does not exist yet.
func StartMinIO(t testing.TB, o Options) *Server {
	t.Helper()
	return private(t, prepareMinIO, o)
}

// DynamoDB returns the endpoint, "http://127.0.0.1:port", of a moto that the
// tests of this process share: give each table a name of its own. It also
// answers for Application Auto Scaling.
func DynamoDB(t testing.TB) string {
	t.Helper()
	s, err := sharedMoto()
	test.Must(t, err)
	return s.URL
}

func bucketURL(addr, bucket string) string {
	return "s3://" + bucket + "?endpoint=http://" + addr + "&region=" + Region
}

func prepareMinIO(o Options) (*Server, error) {
	s, err := newServer("minio")
	if err != nil {
		return nil, err
	}
	s.URL = bucketURL(s.Addr, "exhibit")
	// The "live" and "ready" routes answer before buckets can be used.
	s.ready = answersOK("http://" + s.Addr + "/minio/health/cluster")
	env := []string{"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	if o.Durable {
		env = append(env, "MINIO_DRIVE_SYNC=on")
	} else {
		env = append(env, "MINIO_CI_CD=on") // so that it does not reserve gigabytes of buffers
	}

	program, err := findTool("minio")
	if err != nil {
		return s, s.useContainer(err, o.Args, env...)
	}
	args := append([]string{"server", "--quiet", "--address", s.Addr, "--certs-dir", filepath.Join(s.dir, "certs")}, o.Args...)
	args = append(args, filepath.Join(s.dir, "data"))
	s.useProcess(syscall.SIGTERM, syscall.SIGKILL, func() *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = append([]string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH")}, env...)
		return cmd
	})
	return s, nil
}

func prepareMoto(Options) (*Server, error) {
	s, err := newServer("moto")
	if err != nil {
		return nil, err
	}
	s.URL = "http://" + s.Addr
	s.ready = answersOK(s.URL + "/moto-api/data.json")
	program, err := findTool("moto_server")
	if err != nil {
		return s, s.useContainer(err, nil)
	}
	s.useProcess(syscall.SIGTERM, syscall.SIGKILL, func() *exec.Cmd {
		return exec.Command(program, "-H", "127.0.0.1", "-p", strconv.Itoa(s.port))
	})
	return s, nil
}

func answersOK(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, resp.Status)
		}
		return nil
	}
}
