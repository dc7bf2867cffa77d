package e2e

import (
	"fmt"
	"sync"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

type event struct {
	// id starts with the tenant's name.
	id   string
	time audit.Micros
}

// promises records what the system has told its clients, for checkInvariants to verify.
type promises struct {
	mu sync.Mutex
	// ticks orders acknowledgements against requests.
	ticks  int
	serial int
	events map[string][]acknowledgedEvent // by tenant
	// exports holds the accepted ones, by id.
	exports   map[string]acceptedExport
	downloads map[string]int // by export
}

type acknowledgedEvent struct {
	event
	tick int
}

type acceptedExport struct {
	wire.Export
	// tick is from before the request was first sent.
	tick int
}

func newPromises() *promises {
	return &promises{events: map[string][]acknowledgedEvent{}, exports: map[string]acceptedExport{}, downloads: map[string]int{}}
}

// newEvents makes n events, a second apart, from each of the instants on.
func (p *promises) newEvents(tenant string, n int, instants ...audit.Micros) (events []event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, at := range instants {
		for i := range n {
			p.serial++
			events = append(events, event{id: fmt.Sprintf("%s/%d", tenant, p.serial), time: at + audit.Micros(i)*1e6})
		}
	}
	return events
}

func (p *promises) clock() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ticks
}

func (p *promises) acknowledged(tenant string, events []event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ticks++
	for _, e := range events {
		p.events[tenant] = append(p.events[tenant], acknowledgedEvent{e, p.ticks})
	}
}

func (p *promises) accepted(x wire.Export, tick int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exports[x.ID] = acceptedExport{x, tick}
}

func (p *promises) served(exportID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downloads[exportID]++
}
