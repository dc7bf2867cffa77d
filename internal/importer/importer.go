// Package importer turns other systems' audit logs into events, and sends them.
package importer
