package wire

import "crypto/sha256"

// Sum is the SHA-256 of a file, by which it is known.
type Sum [sha256.Size]byte

// FileValue returns a cell that a table holds as the text path, and that names the content sum.
func FileValue(path string, sum Sum) Value { return Value{Kind: File, Data: string(sum[:]) + path} }

// File returns the parts of a value of kind [File].
func (v Value) File() (path string, sum Sum) {
	n := copy(sum[:], v.Data)
	return v.Data[n:], sum
}

// LackSize is how many bytes of a [Sum] stand for it in [Lacks].
const LackSize = 8

// Lacks lists files that the sender's rows name, and that it does not have. If
// a bundle has any such section, they list all.
type Lacks struct {
	Sums []byte `msgpack:"sums,omitempty"`
}

// Attachment opens a file, in a bundle of files. Its [Chunk] sections follow.
type Attachment struct {
	Sum Sum `msgpack:"sum"`
}

// Chunk is the next stretch of a file.
type Chunk struct {
	Data []byte `msgpack:"data"`
}
