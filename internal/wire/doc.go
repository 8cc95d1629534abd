// Package wire is the format of a bundle: its values, sections, keys and bytes. It knows no database and no network.
//
// To learn whom a file is from and for, call [ReadLabel]; to check it, [Verify]; to read it with the
// recipient's key, [NewReader]; and to write one, [NewWriter]. docs/format.md specifies the bytes.
// The public package bundle shows programs the part of this that is promised to them.
package wire
