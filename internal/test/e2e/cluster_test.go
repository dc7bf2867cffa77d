//go:build soak

package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/install/keys/keyservice/keyservicetest"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// cluster is an installation of real processes, which reach their servers
// through toxiproxy. Its rig connects directly, and only sets up and checks.
type cluster struct {
	*rig
	postgres, redis, minio *env.Server
	vault                  *keyservicetest.Vault
	authority              *tsatest.Authority
	dbClock                env.Clock
	proxies                map[string]*toxiproxy.Proxy
	// flags make a process connect through the proxies.
	flags     []string
	processes map[string][]*env.Server // by role
}

// newCluster gives shared to the rig and to every process, and args only to the processes.
func newCluster(t *testing.T, shared []string, args ...string) *cluster {
	durable := env.Options{Durable: true}
	c := &cluster{
		postgres: env.StartPostgres(t, durable), redis: env.StartRedis(t, env.Options{}), minio: env.StartMinIO(t, durable),
		vault: keyservicetest.StartVault(t, "package", "ledger"), authority: tsatest.Start(t),
		proxies: map[string]*toxiproxy.Proxy{}, processes: map[string][]*env.Server{},
	}
	c.dbClock = env.NewClock(t, c.postgres.URL)
	token := c.vault.TokenFile(keyservicetest.Policy)
	shared = append(shared, "--signing-key="+c.vault.KeyURL("package", token), "--ledger-key="+c.vault.KeyURL("ledger", token), "--timestamp-url="+c.authority.URL)
	c.rig = newRig(t, append([]string{"--redis-url=" + c.redis.URL, "--archive-url=" + c.minio.URL}, shared...),
		servertest.Options{DatabaseURL: c.postgres.URL, Args: []string{"--roles=api"}})
	c.flags = slices.Concat(shared, args, []string{
		"--data=" + c.Data, "--exports-per-hour=100000",
		"--database-url=" + c.proxy("postgres", c.postgres),
		"--redis-url=" + c.proxy("redis", c.redis),
		"--archive-url=" + c.proxy("minio", c.minio),
	})
	return c
}

// proxy starts a proxy under a name, and returns the server's URL through it.
func (c *cluster) proxy(name string, s *env.Server) string {
	addr := env.FreeAddr(c.t)
	p := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), name, addr, s.Addr)
	test.Must(c.t, p.Start())
	c.t.Cleanup(p.Stop)
	c.proxies[name] = p
	return strings.NewReplacer(s.Addr, addr, url.QueryEscape(s.Addr), url.QueryEscape(addr)).Replace(s.URL)
}

func (c *cluster) slowDown(proxy, milliseconds string) {
	_, err := c.proxies[proxy].Toxics.AddToxicJson(strings.NewReader(`{"type":"latency","attributes":{"latency":` + milliseconds + `}}`))
	test.Must(c.t, err)
}

func (c *cluster) add(role string, args ...string) *env.Server {
	s := serve(c.t, slices.Concat(c.flags, args, []string{"--roles=" + role})...)
	c.processes[role] = append(c.processes[role], s)
	return s
}

func (c *cluster) flushRedis() {
	options, err := redis.ParseURL(c.redis.URL)
	test.Must(c.t, err)
	client := redis.NewClient(options)
	defer client.Close()
	test.Must(c.t, client.FlushAll(c.t.Context()).Err())
}

func (c *cluster) logs() (logs []string) {
	for _, processes := range c.processes {
		for _, p := range processes {
			logs = append(logs, p.Log())
		}
	}
	return logs
}
