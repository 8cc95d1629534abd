// Package notify tells of new bundles over MQTT. A notification is only a hint:
// at most it makes a node visit one of its own boxes early.
package notify

import (
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The roots of topics: one for a bundle's sender, and one for relays.
const (
	Origin = "origin"
	Cache  = "cache"
)

// Any stands for every node in a subscription.
const Any = "+"

// Hint is one notification. docs/format.md specifies it.
type Hint struct {
	// Root is [Origin] or [Cache]. It travels in the topic.
	Root    string `json:"-"`
	Network string `json:"network"`
	From    string `json:"from"`
	To      string `json:"to"`
	// Link is a URL, or a path in a box whose address its announcer does not know.
	Link   string `json:"link"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// format is the version of a notification's JSON.
const format = 1

type payload struct {
	Format int `json:"format"`
	Hint
}

// topic needs no escaping, since a name has no slash or wildcard.
func (h Hint) topic() string { return path.Join(h.Root, "satchel", h.Network, h.From, h.To) }

// Unit returns the name of the unit that the bundle is from or for.
func (h Hint) Unit() string { return h.route().Unit }

// Way returns the bundle's direction: [layout.Up] to central, or [layout.Down] from it.
func (h Hint) Way() string { return h.route().Way }

func (h Hint) route() layout.Route {
	if h.From == wire.CentralName {
		return layout.Route{Unit: h.To, Way: layout.Down}
	}
	return layout.Route{Unit: h.From, Way: layout.Up}
}

// LeadsTo reports whether the bundle may be in the box with this URL, which is empty for a folder.
func (h Hint) LeadsTo(url string) bool {
	if !strings.Contains(h.Link, "://") {
		return !strings.HasPrefix(url, "s3://")
	}
	return h.Link == url+"/"+h.route().Of(path.Base(h.Link))
}

var (
	errMalformed = errors.New("it is no notification")
	errMismatch  = errors.New("its topic, its sender and its link do not agree")
	hashPattern  = lazy.Regexp(`^[0-9a-f]{64}$`)
)

// parse reads a notification. Anyone may have published it, so its topic, its two ends and its link must all agree.
func parse(topic string, text []byte) (Hint, error) {
	var p payload
	if err := json.Unmarshal(text, &p); err != nil || !p.wellFormed() {
		return Hint{}, errMalformed
	}
	h := p.Hint
	h.Root, _, _ = strings.Cut(topic, "/")
	oneEndIsCentral := (h.From == wire.CentralName) != (h.To == wire.CentralName)
	if topic != h.topic() || !oneEndIsCentral || !h.linkFitsEnds() {
		return Hint{}, errMismatch
	}
	return h, nil
}

func (p payload) wellFormed() bool {
	validNames := wire.CheckName(p.From) == nil && wire.CheckName(p.To) == nil
	return p.Format == format && validNames && p.Size > 0 && hashPattern().MatchString(p.SHA256)
}

// linkFitsEnds reports whether the link's file name, and its folder if it has one, are those of a bundle from From to To.
func (h Hint) linkFitsEnds() bool {
	file := path.Base(h.Link)
	if !strings.HasPrefix(file, layout.Stem(h.From, h.To)) {
		return false
	}
	return h.Link == file || strings.HasSuffix("/"+h.Link, "/"+h.route().Of(file))
}

// Exported returns the hints for the bundles that a node has just written.
func Exported(network, node string, results []export.Result) (hints []Hint) {
	for _, r := range results {
		if !r.Waiting {
			hints = append(hints, Hint{
				Root:    Origin,
				Network: network,
				From:    node,
				To:      r.To,
				Link:    r.Link,
				Size:    r.Bytes,
				SHA256:  r.SHA256,
			})
		}
	}
	return hints
}
