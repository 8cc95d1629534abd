package relay_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/relay"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is the keys of central or of a unit.
type node struct {
	keys   wire.Chain
	signer ed25519.PrivateKey
}

func newCentral() node {
	public, signer, _ := ed25519.GenerateKey(nil)
	return node{keys: wire.NewChain(public), signer: signer}
}

func (n node) invite(t *testing.T, id wire.NodeID, name string) node {
	public, signer, _ := ed25519.GenerateKey(nil)
	keys, err := n.keys.Extend(n.signer, wire.Peer{ID: id, Name: name}, public)
	check(t, err)
	return node{keys: keys, signer: signer}
}

// file is a bundle or a list of revocations, with the route that it has in a bucket.
type file struct {
	name  string
	route layout.Route
	data  []byte
}

func (f file) size() int64 { return int64(len(f.data)) }

// bundle returns a signed bundle with no rows, whose label says that it replaces the earlier ones.
func (n node) bundle(t *testing.T, to node, serial uint64, earlier ...file) file {
	label := wire.Label{Keys: n.keys, To: to.keys.Owner(), Serial: serial}
	for _, f := range earlier {
		sum := sha256.Sum256(f.data)
		label.Replaces = append(label.Replaces, wire.Tag(sum[:]))
	}
	reader, err := age.GenerateX25519Identity()
	check(t, err)
	var out bytes.Buffer
	w, err := wire.NewWriter(&out, label, n.signer, reader.Recipient(), wire.Head{}, wire.Packing{})
	check(t, err)
	check(t, w.Close())
	stem := layout.Stem(n.keys.Owner().Name, label.To.Name)
	name := layout.Name(stem, serial, sha256.Sum256(out.Bytes()), transport.Suffix)
	return file{name: name, route: layout.RouteFor(label), data: out.Bytes()}
}

// revoke returns a signed list that names the units.
func (n node) revoke(units ...node) file {
	var list revoked.List
	for _, u := range units {
		list.Revoked = append(list.Revoked, u.keys.Invites()...)
	}
	notice := list.Sign(n.keys, n.signer)
	return file{name: notice.Name(), route: layout.RevocationsRoute, data: notice.Text}
}

// folder is a box, as the nodes that share it with the relay use it.
type folder struct {
	t    *testing.T
	root string
	// remote says that it is laid out as a bucket is.
	remote bool
}

func (d folder) nameOf(f file) string {
	if d.remote {
		return f.route.Of(f.name)
	}
	return f.name
}

func (d folder) put(files ...file) {
	for _, f := range files {
		name := filepath.Join(d.root, d.nameOf(f))
		check(d.t, os.MkdirAll(filepath.Dir(name), 0o700))
		check(d.t, os.WriteFile(name, f.data, 0o600))
	}
}

// collect deletes a file, as its recipient does once it has imported it.
func (d folder) collect(f file) {
	d.t.Helper()
	check(d.t, os.Remove(filepath.Join(d.root, d.nameOf(f))))
}

// holds checks that the box has these files, byte for byte, and no others.
func (d folder) holds(want ...file) {
	d.t.Helper()
	var names []string
	check(d.t, fs.WalkDir(os.DirFS(d.root), ".", func(name string, _ fs.DirEntry, err error) error {
		if layout.Listed(name) {
			names = append(names, path.Base(name))
		}
		return err
	}))
	if len(names) != len(want) {
		d.t.Errorf("the box holds %v, want %d files", names, len(want))
	}
	for _, f := range want {
		data, err := os.ReadFile(filepath.Join(d.root, d.nameOf(f)))
		if err != nil || !bytes.Equal(data, f.data) {
			d.t.Errorf("%s is missing or changed: %v", f.name, err)
		}
	}
}

// site is a relay between a stick on the units' side and a bucket on central's.
type site struct {
	*relay.Relay
	t                     *testing.T
	central, north, south node
	stick, bucket         folder
	dir                   string
	boxes                 []*relay.Box
	now                   time.Time
	outcomes              []relay.Outcome
}

func newSite(t *testing.T) *site {
	s := &site{t: t, central: newCentral(), dir: t.TempDir(), now: time.Now()}
	s.north = s.central.invite(t, 1, "north")
	s.south = s.central.invite(t, 3, "south")
	s.stick = folder{t: t, root: t.TempDir()}
	s.bucket = folder{t: t, root: t.TempDir(), remote: true}
	s.start()
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func (s *site) start() {
	r, err := relay.Open(s.dir, relay.Config{
		Network: s.central.keys.Network(),
		MaxAge:  relay.DefaultMaxAge,
		MaxSize: relay.DefaultMaxSize,
		Now:     func() time.Time { return s.now },
		Tell:    func(e relay.Event) { s.outcomes = append(s.outcomes, e.Outcome) },
	})
	check(s.t, err)
	s.Relay = r
	s.boxes, err = r.Boxes(relay.Places{From: []string{s.stick.root}})
	check(s.t, err)
	bucket, err := dir.Open(s.bucket.root)
	check(s.t, err)
	open := func(context.Context) (*courier.Courier, string, error) {
		return courier.New(courier.Routed(bucket, "bucket"), string(r.Spool())), "bucket", nil
	}
	s.boxes = append(s.boxes, &relay.Box{Name: "bucket", Gives: layout.Down, Open: open})
}

func (s *site) restart() {
	check(s.t, s.Close())
	s.start()
}

// tour visits both boxes until the relay has nothing left to do, and checks what it reports.
func (s *site) tour(want ...relay.Outcome) {
	s.t.Helper()
	s.visit(s.boxes, want)
}

// tourOffline is tour while the bucket cannot be reached.
func (s *site) tourOffline(want ...relay.Outcome) {
	s.t.Helper()
	s.visit(s.boxes[:1], want)
}

func (s *site) visit(boxes []*relay.Box, want []relay.Outcome) {
	s.t.Helper()
	s.now = s.now.Add(time.Minute)
	s.outcomes = nil
	check(s.t, s.Tour(s.t.Context(), boxes))
	if !slices.Equal(s.outcomes, want) {
		s.t.Fatalf("the relay reported %v, want %v", s.outcomes, want)
	}
}

// cacheHolds checks that the cache has these bundles and no others.
func (s *site) cacheHolds(want ...file) {
	s.t.Helper()
	folder{t: s.t, root: s.Path("cache"), remote: true}.holds(want...)
}
