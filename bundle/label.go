package bundle

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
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
}

// String returns the one valid spelling of l, without its line end.
func (l Label) String() string {
	keys, _ := l.Keys.MarshalText()
	holds := ""
	if l.Files {
		holds = " holds=files"
	}
	return fmt.Sprintf("satchel/1 network=%s from=%s to=%s recipient=%x serial=%d%s keys=%s",
		l.Keys.Network(), l.Keys.Owner().Name, l.To.Name, uint64(l.To.ID), l.Serial, holds, keys)
}

func (l Label) hash() [16]byte {
	sum := sha256.Sum256([]byte(l.String()))
	return [16]byte(sum[:])
}

var (
	versionPattern = regexp.MustCompile(`^satchel/(\d{1,4}) `)
	labelPattern   = regexp.MustCompile(`^satchel/1 network=\S+ from=\S+ to=(\S+) recipient=(\S+) serial=(\S+)( holds=files)? keys=(\S+)\n$`)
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
	version := versionPattern.FindSubmatch(line)
	switch {
	case len(line) == 0:
		return Label{}, damaged("it is empty")
	case version == nil:
		return Label{}, damaged("it is not a satchel bundle, or its first line is damaged")
	case string(version[1]) != "1":
		return Label{}, invalid(fmt.Sprintf("it is in format %s, which needs a newer satchel", version[1]))
	}
	m := labelPattern.FindSubmatch(line)
	if m == nil {
		return Label{}, damaged("its label is damaged or cut short")
	}
	id, badID := strconv.ParseUint(string(m[2]), 16, 64)
	serial, badSerial := strconv.ParseUint(string(m[3]), 10, 64)
	l := Label{To: Peer{ID: NodeID(id), Name: string(m[1])}, Serial: serial, Files: m[4] != nil}
	if err := l.Keys.UnmarshalText(m[5]); err != nil {
		return Label{}, damaged("its label is damaged or forged: " + err.Error())
	}
	if badID != nil || badSerial != nil || CheckName(l.To.Name) != nil || l.String()+"\n" != string(line) {
		return Label{}, damaged("its label is damaged or forged: it does not match the keys that it carries")
	}
	return l, nil
}
