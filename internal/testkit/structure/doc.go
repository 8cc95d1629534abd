// Package structure has tests of the rules that keep the packages apart. docs/architecture.md gives their reasons.
package structure
