package wire

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Label is a bundle's first line: public, and enough to route and verify it.
type Label struct {
	// Keys names the network and the sender, and ends in the key that signs.
	Keys Chain
	To   Peer
	// Serial counts the bundles that the sender has made. It orders them for
	// people, and decides nothing.
	Serial uint64
	// Files says that it holds attachments, and no rows. No later bundle takes its place.
	Files bool
	// Replaces names earlier bundles for the same recipient, which a relay that has this one may drop.
	// A serial could not say that, since a restore sets it back.
	Replaces []Tag
}

// Tag is the start of the SHA-256 of a bundle's whole file.
type Tag [3]byte

// MaxReplaces is the most tags in a label.
const MaxReplaces = 32

// String returns the one valid spelling of l, without its line end.
func (l Label) String() string {
	keys, _ := l.Keys.MarshalText()
	optional := ""
	if l.Files {
		optional = " holds=files"
	}
	if len(l.Replaces) > 0 {
		optional += " replaces="
	}
	for _, tag := range l.Replaces {
		optional += base64.RawURLEncoding.EncodeToString(tag[:])
	}
	return fmt.Sprintf("satchel/1 network=%s from=%s to=%s recipient=%x serial=%d%s keys=%s",
		l.Keys.Network(), l.Keys.Owner().Name, l.To.Name, uint64(l.To.ID), l.Serial, optional, keys)
}

// hash is what a [Head] holds to tie its payload to this label.
func (l Label) hash() [16]byte {
	sum := sha256.Sum256([]byte(l.String()))
	return [16]byte(sum[:])
}

var (
	versionPattern = lazy.Regexp(`^satchel/(\d{1,4}) `)
	labelPattern   = lazy.Regexp(`^satchel/1 network=\S+ from=\S+ to=(\S+) recipient=(\S+) serial=(\S+)` +
		`( holds=files)?(?: replaces=(\S+))? keys=(\S+)\n$`)
)

// The groups of labelPattern. The network and the sender have none, since they follow from the keys.
const (
	groupTo = iota + 1
	groupRecipient
	groupSerial
	groupHolds
	groupReplaces
	groupKeys
)

// ReadLabel reads the label at the start of r and verifies its key chain. It
// may read past the label. Until [Verify] succeeds, a label is only a claim.
func ReadLabel(r io.Reader) (Label, error) {
	return readLabel(bufio.NewReaderSize(r, maxLabel))
}

func readLabel(r *bufio.Reader) (Label, error) {
	line, err := r.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return Label{}, err
	}
	version := versionPattern().FindSubmatch(line)
	switch {
	case len(line) == 0:
		return Label{}, damaged("it is empty")
	case version == nil:
		return Label{}, damaged("it is not a satchel bundle, or its first line is damaged")
	case string(version[1]) != "1":
		return Label{}, invalid(fmt.Sprintf("it is in format %s, which needs a newer satchel", version[1]))
	}
	return parseLabel(line)
}

// parseLabel reads a label of format 1, with its line end.
func parseLabel(line []byte) (Label, error) {
	m := labelPattern().FindSubmatch(line)
	if m == nil {
		return Label{}, damaged("its label is damaged or cut short")
	}
	id, badID := strconv.ParseUint(string(m[groupRecipient]), 16, 64)
	serial, badSerial := strconv.ParseUint(string(m[groupSerial]), 10, 64)
	l := Label{To: Peer{ID: NodeID(id), Name: string(m[groupTo])}, Serial: serial, Files: m[groupHolds] != nil}
	// Tags that are misspelt, or too many, fail the comparison below.
	tags, _ := base64.RawURLEncoding.AppendDecode(nil, m[groupReplaces])
	for len(tags) >= len(Tag{}) && len(l.Replaces) < MaxReplaces {
		l.Replaces = append(l.Replaces, Tag(tags))
		tags = tags[len(Tag{}):]
	}
	if err := l.Keys.UnmarshalText(m[groupKeys]); err != nil {
		return Label{}, damaged("its label is damaged or forged: " + err.Error())
	}
	badField := badID != nil || badSerial != nil || CheckName(l.To.Name) != nil
	if badField || l.String()+"\n" != string(line) {
		return Label{}, damaged("its label is damaged or forged: it does not match the keys that it carries")
	}
	return l, nil
}
