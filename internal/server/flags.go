package server

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"exhibit/internal/install"
	"exhibit/internal/store/archive"
	"exhibit/internal/stream/influx"
	"exhibit/internal/web/console"
)

// Role is a server role: one of the jobs that a process can do.
type Role string

// The roles.
const (
	API         Role = "api"
	Dispatcher  Role = "dispatcher"
	Worker      Role = "worker"
	Sealer      Role = "sealer"
	Maintenance Role = "maintenance"
	Delivery    Role = "delivery"
)

// Flags are the settings of `exhibit serve`.
type Flags struct {
	Roles []Role `default:"api,dispatcher,worker,sealer,maintenance,delivery" enum:"api,dispatcher,worker,sealer,maintenance,delivery" help:"The roles that this process runs."`

	Storage  install.Flags `embed:""`
	RedisURL string        `group:"Storage" placeholder:"URL" help:"redis://user:password@host:6379/0, or rediss:// for TLS. Default: a queue in this process."`

	Listen         string    `group:"HTTP" default:"127.0.0.1:8470" help:"The address of the API, the console, /healthz, /readyz and /metrics."`
	TLSCert        string    `group:"HTTP" name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey         string    `group:"HTTP" name:"tls-key" placeholder:"FILE" help:"The certificate's private key."`
	TrustedProxies []Network `group:"HTTP" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed."`
	MaxRequests    int       `group:"HTTP" default:"512" help:"Requests in progress beyond which the answer is 503."`
	DownloadRate   ByteRate  `group:"HTTP" placeholder:"RATE" help:"Bytes a second for each download, such as 10MB. Default: no cap."`

	Console console.Flags `embed:"" group:"Console"`

	DownloadTTL           time.Duration `group:"Exports" name:"download-ttl" default:"24h" help:"How long a package can be downloaded."`
	MaxExportDays         int           `group:"Exports" default:"400" help:"The longest range."`
	MaxExportRecords      int64         `group:"Exports" default:"100000000" help:"The most records. A larger export is refused, never cut."`
	ExportsPerHour        int           `group:"Exports" default:"60" help:"Requests an hour, per requester."`
	ActiveExportsPerAdmin int           `group:"Exports" default:"5" help:"Queued and processing exports, per requester."`
	ActiveExports         int           `group:"Exports" default:"100" help:"Queued and processing exports in all."`
	TimestampURL          string        `group:"Exports" placeholder:"URL" help:"An RFC 3161 authority that timestamps packages and hourly anchors."`

	SinkNetworks []Network       `group:"Delivery" placeholder:"CIDR" help:"Loopback, private or link-local addresses that every tenant's sinks may reach."`
	SinkTimeout  time.Duration   `group:"Delivery" default:"30s" help:"How long a sink's receiver has to answer."`
	DeliverTo    []archive.Place `group:"Delivery" placeholder:"URL" help:"Folders and s3:// prefixes into which schedules may put packages. {tenant} in a path stands for the tenant."`

	WorkerConcurrency int           `group:"Background work" default:"2" help:"Exports at once in this process."`
	Lease             time.Duration `group:"Background work" default:"15s" help:"How long a silent worker keeps its export."`
	StallTimeout      time.Duration `group:"Background work" default:"10m" help:"How long an attempt may make no progress."`
	MaxAttempts       int           `group:"Background work" default:"10" help:"Attempts after which an export fails."`
	OutboxRetryWindow time.Duration `group:"Background work" default:"1h" help:"How long the queue may refuse a task, or a webhook a notice, before its outbox event is dead."`
	SealInterval      time.Duration `group:"Background work" default:"10s" help:"How often events are sealed. An export also asks for a seal at once."`
	AnchorLock        time.Duration `group:"Background work" default:"9600h" help:"How long hourly anchors are locked in a bucket with Object Lock; 0 is not at all."`
	IndexLag          time.Duration `group:"Background work" default:"1m" help:"How long DynamoDB's index has to show a sealed event."`

	MaintenanceInterval time.Duration `group:"Maintenance" default:"1h" help:"The time between passes."`
	HotDays             int           `group:"Maintenance" placeholder:"DAYS" help:"Move the events of days before the last DAYS to Parquet files in the archive, which is then their only copy. Default: none move."`
	LifecycleDays       int           `group:"Maintenance" placeholder:"DAYS" help:"When the bucket itself removes a package. Default: a day after --download-ttl, and at least 2."`
	KeepExports         time.Duration `group:"Maintenance" default:"2160h" help:"How long an export's record outlives its package."`

	Influx influx.Flags `embed:""`

	DisableExports          bool `group:"Switches" help:"Refuse export requests, retries and downloads."`
	DisableMaintenance      bool `group:"Switches" help:"Run no maintenance pass, on schedule or on demand."`
	DisableOutboxOperations bool `group:"Switches" help:"Refuse to list and requeue outbox events."`
}

func (f *Flags) runs(r Role) bool { return slices.Contains(f.Roles, r) }

// Needs returns the storage and the secrets that the roles use.
func (f *Flags) Needs() (n install.Needs) {
	for _, r := range f.Roles {
		n |= map[Role]install.Needs{
			API:         install.Events | install.Archive | install.Writing | install.KeyFile,
			Worker:      install.Events | install.Archive | install.PackageKey,
			Sealer:      install.Archive | install.Writing | install.KeyFile | install.LedgerKey,
			Maintenance: install.Events | install.Archive | install.Writing,
			Delivery:    install.Events | install.Archive | install.Writing | install.KeyFile,
		}[r]
	}
	return n
}

const day = 24 * time.Hour

func (f *Flags) lifecycleDays() int {
	if f.LifecycleDays != 0 {
		return f.LifecycleDays
	}
	return int((f.DownloadTTL+day-1)/day) + 1
}

// Validate refuses settings that make no sense, alone or together.
func (f *Flags) Validate() error {
	for _, setting := range []struct {
		flag  string
		value int64
	}{
		{"max-requests", int64(f.MaxRequests)}, {"download-ttl", int64(f.DownloadTTL)}, {"max-export-days", int64(f.MaxExportDays)},
		{"max-export-records", f.MaxExportRecords}, {"exports-per-hour", int64(f.ExportsPerHour)},
		{"active-exports-per-admin", int64(f.ActiveExportsPerAdmin)}, {"active-exports", int64(f.ActiveExports)},
		{"worker-concurrency", int64(f.WorkerConcurrency)}, {"stall-timeout", int64(f.StallTimeout)}, {"max-attempts", int64(f.MaxAttempts)},
		{"outbox-retry-window", int64(f.OutboxRetryWindow)}, {"seal-interval", int64(f.SealInterval)}, {"index-lag", int64(f.IndexLag)},
		{"maintenance-interval", int64(f.MaintenanceInterval)}, {"keep-exports", int64(f.KeepExports)}, {"sink-timeout", int64(f.SinkTimeout)},
	} {
		if setting.value <= 0 {
			return fmt.Errorf("--%s must be more than 0", setting.flag)
		}
	}
	together := f.runs(Dispatcher) && f.runs(Worker)
	switch {
	case len(f.Roles) == 0:
		return errors.New("--roles names no role")
	case f.Lease < 100*time.Millisecond:
		return errors.New("--lease must be at least 100ms")
	case f.HotDays < 0 || f.HotDays > 100_000:
		return errors.New("--hot-days must be from 0, which moves nothing, to 100000")
	case f.AnchorLock < 0:
		return errors.New("--anchor-lock cannot be negative")
	case f.RedisURL == "" && !together:
		return errors.New("--roles splits the roles, which needs --redis-url: a queue in this process would reach no other")
	case f.Storage.DatabaseURL == "" && (!together || !f.runs(API)):
		return errors.New("--roles splits the roles, which needs --database-url: the private Postgres serves one process")
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case float64(f.lifecycleDays())*24 <= f.DownloadTTL.Hours():
		return fmt.Errorf("--lifecycle-days %d must be longer than --download-ttl %s, or the bucket would remove packages that can still be downloaded",
			f.LifecycleDays, f.DownloadTTL)
	case f.DisableMaintenance && len(f.Roles) == 1 && f.runs(Maintenance):
		return errors.New("--disable-maintenance leaves --roles maintenance nothing to do")
	}
	return f.Console.Check()
}

// Network is an address or a range of addresses.
type Network netip.Prefix

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if addr, addrErr := netip.ParseAddr(string(text)); addrErr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%q is not an address or a range such as 10.0.0.0/8", text)
	}
	*n = Network(prefix)
	return nil
}

func prefixes(networks []Network) (list []netip.Prefix) {
	for _, n := range networks {
		list = append(list, netip.Prefix(n))
	}
	return list
}

// ByteRate is a number of bytes a second.
type ByteRate int64

// UnmarshalText reads a rate such as 500000, 10MB or 1MiB/s.
func (r *ByteRate) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(strings.TrimSuffix(string(text), "/s"))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a rate such as 10MB or 512KiB", text)
	}
	*r = ByteRate(n)
	return nil
}
