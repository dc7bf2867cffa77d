// Package compat checks that programs written for an earlier release still
// work, and that released files are never edited. It compares the built
// programs with what testdata records of each release.
package compat
