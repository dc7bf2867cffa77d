package env

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"exhibit/internal/test"
)

// StartKinesis starts a private kinesalite, whose streams change state at
// once. Its URL is the endpoint. It keeps no data over a restart.
func StartKinesis(t testing.TB) *Server {
	t.Helper()
	node := Tool(t, "node")
	cli, err := filepath.EvalSymlinks(Tool(t, "kinesalite"))
	test.Must(t, err)
	// Its own command would listen on every interface.
	const script = `const [module, host, port] = process.argv.slice(1)
require(module)({createStreamMs: 0, deleteStreamMs: 0, updateStreamMs: 0, shardLimit: 1000}).listen(Number(port), host)`
	return StartProgram(t, "kinesalite", func(addr, _ string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(addr) // it is well-formed
		return exec.Command(node, "-e", script, filepath.Dir(cli), host, port)
	})
}

// StartInflux starts a private InfluxDB 1.8 that has no database yet and
// takes any token. Its URL is the endpoint.
func StartInflux(t testing.TB) *Server {
	t.Helper()
	program, backupAddr := Tool(t, "influxd"), FreeAddr(t)
	return StartProgram(t, "influxd", func(addr, dir string) *exec.Cmd {
		cmd := exec.Command(program, "run", "-config", os.DevNull)
		cmd.Env = []string{
			"HOME=" + dir,
			"INFLUXDB_REPORTING_DISABLED=true",
			"INFLUXDB_MONITOR_STORE_ENABLED=false",
			"INFLUXDB_BIND_ADDRESS=" + backupAddr,
			"INFLUXDB_HTTP_BIND_ADDRESS=" + addr,
			"INFLUXDB_META_DIR=" + filepath.Join(dir, "meta"),
			"INFLUXDB_DATA_DIR=" + filepath.Join(dir, "data"),
			"INFLUXDB_DATA_WAL_DIR=" + filepath.Join(dir, "wal"),
		}
		return cmd
	})
}
