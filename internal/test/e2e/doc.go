// Package e2e tests the whole system on real servers: the main job, tampering,
// retention, recovery, and a fault at every write. With the tag soak it also
// runs real processes under random faults.
package e2e
