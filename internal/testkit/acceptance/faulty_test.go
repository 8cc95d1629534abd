package acceptance

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

func (s *site) keys() *nodedir.Keys { return (*nodedir.Dir)(s.Node).Keys() }

// forge signs any payload as the sender of p, with none of satchel's checks.
func (s *site) forge(p parcel, payload func(io.Writer)) parcel {
	s.t.Helper()
	label, _, _ := bytes.Cut(p.content, []byte("\n"))
	file := bytes.NewBufferString(string(label) + "\n")
	sealed, err := age.Encrypt(file, s.net.c.keys().Identities[0].Recipient())
	must(s.t, err)
	packed, err := zstd.NewWriter(sealed, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(s.t, err)
	payload(packed)
	must(s.t, packed.Close())
	must(s.t, sealed.Close())
	sum := sha256.Sum256(file.Bytes())
	return parcel{content: append(file.Bytes(), ed25519.Sign(s.keys().Signer, append([]byte("satchel/1 bundle\x00"), sum[:]...))...)}
}

// frame is one section: its tag and its body.
type frame struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // the library reads the tag
	Tag      uint64
	Body     []byte
}

func (n *network) unpack(p parcel) (frames []frame) {
	n.t.Helper()
	_, body, _ := bytes.Cut(p.content[:len(p.content)-ed25519.SignatureSize], []byte("\n"))
	plain, err := age.Decrypt(bytes.NewReader(body), n.c.keys().Decrypters()...)
	must(n.t, err)
	unpacked, err := zstd.NewReader(plain)
	must(n.t, err)
	defer unpacked.Close()
	for in := msgpack.NewDecoder(unpacked); ; {
		var f frame
		if in.Decode(&f) != nil {
			return frames
		}
		frames = append(frames, f)
	}
}

func pack[T any](v T) []byte {
	b, _ := msgpack.Marshal(v)
	return b
}

func sections(frames ...frame) func(io.Writer) {
	return func(w io.Writer) {
		for _, f := range frames {
			_, _ = w.Write(pack(f))
		}
	}
}

type block struct {
	Layer uint32     `msgpack:"layer"`
	Ops   string     `msgpack:"ops"`
	Size  int        `msgpack:"-"`
	New   [][]string `msgpack:"new"`
}

func (b block) frame() frame {
	return frame{Tag: blockTag, Body: append([]byte(uvarint(b.Size)), pack(b)...)}
}

const blockTag, revisionTag = 18, 16

func oneCell(size int, kind wire.Kind, streams ...string) block {
	return block{Ops: "\x01", Size: size, New: [][]string{append([]string{string([]byte{byte(kind), 0})}, streams...)}}
}

func uvarint(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// The limit is on the address space in use, so a run that passes it dies.
func TestEachLimitIsRefusedWithin512MB(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	good := n.a.send()
	frames := n.unpack(good)
	head, revision := frames[0], frames[1]
	inBlock := func(b block) parcel {
		return n.a.forge(good, sections(head, revision, b.frame()))
	}
	repeated := func(times int, f frame) parcel {
		return n.a.forge(good, sections(append([]frame{head}, slices.Repeat([]frame{f}, times)...)...))
	}
	// Each has three grids, and then types and doubled counts.
	nested, endless := "\x00\x00\x00"+strings.Repeat("\x07\x02", 100_000), "\x00\x00\x00\x02"+uvarint(1<<31)
	for name, c := range map[string]struct {
		parcel
		words string
	}{
		"label":   {parcel{content: append([]byte("satchel/1 network="), bytes.Repeat([]byte("a"), 50<<20)...)}, "its label is damaged"},
		"head":    {n.a.forge(good, sections(frame{Tag: head.Tag, Body: make([]byte, 2<<20)})), "over the limit"},
		"block":   {repeated(1, frame{Tag: blockTag, Body: make([]byte, 41<<20)}), "over the limit"},
		"rows":    {inBlock(block{Ops: strings.Repeat("\x01", 1<<20), New: make([][]string, 1)}), "over the limit"},
		"columns": {inBlock(block{Ops: "\x01", New: make([][]string, 2001)}), "over the limit"},
		"value":   {inBlock(oneCell(33<<20, wire.Blob, uvarint(33<<20), strings.Repeat("x", 33<<20))), "over the limit"},
		"nesting": {inBlock(oneCell(1<<20, wire.Geometry, "\x00", "", nested)), "nest"},
		"vertices": {inBlock(oneCell(30<<20, wire.Geometry, "\x00", "", endless, "\x00", "", strings.Repeat("\x00", 20<<20))),
			"larger than its block declares"},
		"cells":     {repeated(40, block{Size: 30 << 20}.frame()), "unpacks to more than the limit"},
		"items":     {repeated(1, frame{Tag: revisionTag, Body: []byte("\x81\xa1x\xdd\x7f\xff\xff\xff")}), "cannot be read"},
		"revisions": {repeated(100_001, revision), "revisions"},
		"unpacked":  {repeated(40, frame{Tag: 1, Body: make([]byte, 30<<20)}), "unpacks to more than the limit"},
	} {
		file := filepath.Join(t.TempDir(), name+".satchel")
		must(t, os.WriteFile(file, c.content, 0o600))
		run := n.c.command("import", file)
		capped := exec.Command("bash", append([]string{"-c", `ulimit -d 524288 && exec "$@"`, "-"}, run.Args...)...)
		if r := finish(t, capped); r.status != 3 || !strings.Contains(r.stderr, c.words) {
			t.Errorf("%s: status %d: %.400s", name, r.status, r.stderr)
		}
		t.Logf("%s: %v of CPU", name, capped.ProcessState.UserTime()+capped.ProcessState.SystemTime())
	}
	n.converge()
}

func TestRowsThatPackVeryWellStillTravel(t *testing.T) {
	n := geoPackages(t, blobs())
	n.a.exec("WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 90) " +
		"INSERT INTO t (b) SELECT zeroblob(1000000) FROM i")
	equal(t, "rows", n.a.push().Inserted, 90)
}

func TestAUnitCannotSpeakForAnother(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("DELETE FROM t")
	n.b.exec("UPDATE t SET n = 9")
	own, other := n.a.send(), n.b.send()
	contains(t, n.c.receive(n.a.forge(other, sections(n.unpack(other)...)), importer.Refused).Reason, "signature")
	contains(t, n.c.receive(n.a.forge(own, sections(n.unpack(other)...)), importer.Refused).Reason, "forged")
	n.c.expect("SELECT sum(n) FROM t", "6")
}

// FuzzFaultyUnit signs changed sections of a true bundle. Central may take or refuse
// them, but must not fail.
func FuzzFaultyUnit(f *testing.F) {
	s := twoLayers()
	s.tables = append(s.tables, table{"v", "fid {serial}, t_id INTEGER REFERENCES t (fid) ON DELETE CASCADE, code TEXT UNIQUE", ""})
	s.tables, s.seed = append(s.tables, roads().tables...), s.seed+";"+roads().seed
	n := newNetwork(f, geoPackage, geoPackage, s)
	must(f, n.c.SetUnit(f.Context(), "a", node.UnitSettings{Layers: &[]string{"v", "road"}}))
	n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")
	n.b.push()
	n.a.exec("UPDATE t SET n = 21 WHERE fid = 2")
	n.a.exchange()
	n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
	n.a.exec(`INSERT INTO t (name, geom) VALUES ('new', ST_Point(1, 2, 4326)); INSERT INTO v (t_id, code) VALUES (4, 'x'), (1, 'y');
		UPDATE t SET name = 'a name that travels as its hash' WHERE fid = 1; DELETE FROM t WHERE fid = 3`)
	n.a.bend(1, 7)
	good := n.a.send()
	frames := n.unpack(good)
	for i, section := range frames {
		f.Add(uint8(i), section.Tag, section.Body)
	}
	f.Fuzz(func(t *testing.T, place uint8, tag uint64, body []byte) {
		changed := slices.Clone(frames)
		changed[int(place)%len(frames)] = frame{Tag: tag, Body: body}
		a, c := *n.a, *n.c
		a.t, c.t = t, t
		results, err := importer.Run(t.Context(), c.Node, a.forge(good, sections(changed...)).box(t), importer.Options{DryRun: true})
		must(t, err)
		if len(results) != 1 {
			t.Fatal(fmt.Sprint(results))
		}
	})
}

func TestAUnitCannotWriteOutsideItsLayers(t *testing.T) {
	n := geoPackages(t, twoLayers())
	n.a.exec("UPDATE u SET name = 'mine'")
	edits := n.unpack(n.a.send())[2]
	must(t, n.c.SetUnit(t.Context(), "b", node.UnitSettings{Layers: &[]string{"t"}}))
	n.b.exchange()
	n.b.exec("UPDATE t SET n = 9")
	own := n.b.send()
	equal(t, "conflicts", n.c.receive(n.b.forge(own, sections(append(n.unpack(own)[:2], edits)...)), importer.Applied).Conflicts, 2)
	n.c.expect("SELECT name FROM u ORDER BY 1", "x", "y")
}
