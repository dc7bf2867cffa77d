// Package bench measures Exhibit against doing the same by hand, on real
// servers with durability on. It runs only with the tag bench, reports figures,
// and fails only if a result is wrong. docs/performance.md has the method.
package bench
