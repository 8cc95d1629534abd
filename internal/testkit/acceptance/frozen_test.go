package acceptance

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

var freezeAs = flag.String("freeze", "", "save today's files as testdata/frozen/NAME.tar.gz")

const (
	frozenPassphrase = "these keys guard nothing"
	century          = 36500 * 24 * time.Hour
)

// track is a GeoPackage line that is long enough to travel as a splice. Its tenth vertex is at bend.
func track(bend float64) string {
	var xy []float64
	for i := range 60 {
		xy = append(xy, float64(i)+0.25, float64(i%7))
	}
	xy[19] = bend
	vertices, _ := binary.Append(nil, binary.LittleEndian, xy) // floats always fit
	return fmt.Sprintf("x'47500001e610000001020000003c000000%x'", vertices)
}

// TestFrozenFilesOpen resumes networks that releases left in the middle of their
// work. An archive in testdata/frozen is never changed or removed.
func TestFrozenFilesOpen(t *testing.T) {
	t.Parallel()
	today := filepath.Join(t.TempDir(), "today.tar.gz")
	if *freezeAs != "" {
		today = filepath.Join("../../../testdata/frozen", *freezeAs+".tar.gz")
		if _, err := os.Stat(today); err == nil {
			t.Fatal(today, " exists, and must stay as it is")
		}
	}
	freeze(t, today)
	released, err := filepath.Glob("../../../testdata/frozen/*.tar.gz")
	must(t, err)
	if released == nil {
		t.Error("there is no frozen release")
	}
	for _, archive := range append(released, today) {
		t.Run(filepath.Base(archive), func(t *testing.T) { thaw(t, archive) })
	}
}

// freeze stops a network with edits at every stage: unsealed, on a stick, in a relay, in an answer and in a conflict.
func freeze(t *testing.T, archive string) {
	s := setup{
		tables: []table{
			{"t", "fid {serial}, name TEXT, photo TEXT, n INTEGER, depth DOUBLE PRECISION, seen DATE", "POINT"},
			{"road", "fid {serial}, t_id INTEGER REFERENCES t (fid)", "LINESTRING"},
		},
		seed: `INSERT INTO t (name, n, depth, seen, geom) VALUES ('one', 1, 0.1, '2020-02-29', ST_Point(1, 1, 4326)),
			('two', 2, 1e-300, NULL, ST_Point(11.5761234, 48.1374321, 4326)), ('três', 3, NULL, '1999-12-31', NULL);
			INSERT INTO road (t_id, geom) VALUES (1, ` + track(2) + ")",
		layers: node.LayerOptions{Tables: []string{"t"}, Attachments: []node.Attachments{{Column: "photo", Dir: "DCIM"}}},
	}
	engines := []engine{geoPackage, postGIS}
	n := newNetwork(t, geoPackage, func(t testing.TB, home string) database {
		next := engines[0]
		engines = engines[1:]
		return next(t, home)
	}, s)
	ctx, root := t.Context(), t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	n.c.satchel("layer", "add", "road")
	for _, s := range n.sites() {
		must(t, s.SetKeepDays(ctx, 36500))
	}
	must(t, n.a.RotateKeys(ctx))
	n.settle()
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1; INSERT INTO t (name) VALUES ('merged')")
	n.b.exec("UPDATE t SET n = 20 WHERE fid = 1")
	n.settle()

	must(t, n.c.AddUnit(ctx, "plain", node.UnitOptions{Invite: at("plain.invite"), Life: century}))
	must(t, n.c.AddUnit(ctx, "sealed", node.UnitOptions{
		Invite: at("sealed.invite"), Life: century, Passphrase: frozenPassphrase, Admin: true,
	}))
	must(t, n.c.BackUpKeys(ctx, at("keys.backup"), frozenPassphrase))
	n.c.satchel("export", "--unit", "plain", mkdir(t, at("snapshot")))
	n.b.exec("INSERT INTO t (name) VALUES ('answered')")
	n.b.push()
	n.a.answer().leave(t, at("answer"), "a.satchel")
	n.a.shoot("on a stick", "DCIM/1.jpg", "a photo")
	n.a.exec("UPDATE road SET geom = " + track(30))
	n.a.satchel("export", mkdir(t, at("stick")))
	n.b.exec("INSERT INTO t (name) VALUES ('relayed')")
	n.b.satchel("export", n.stick)
	relay := n.depot("--from", n.stick, "--to", t.TempDir(), "--cache-age", century.String())
	contains(t, relay.carry(0), "taken")
	n.a.exec("INSERT INTO t (name) VALUES ('unsealed')")
	n.b.exec("DELETE FROM t WHERE fid = 3")
	n.a.satchel("remote", "add", "hq", "https://hq.invalid:8443")
	n.a.satchel("broker", "add", "news", "mqtts://broker.invalid")

	dumpPostGIS(t, n.b.db, at("b.dump"))
	for name, s := range map[string]*site{"central": n.c, "a": n.a, "b": n.b, "relay": relay.site} {
		if s.Node != nil {
			must(t, s.Close())
			s.Node = nil
		}
		copyHome(t, at(name), s.home)
	}
	settings, err := os.ReadFile(at("b/node/satchel.json"))
	must(t, err)
	must(t, os.WriteFile(at("b/node/satchel.json"), postgresURL.ReplaceAll(settings, []byte("postgres://db.invalid/b")), 0o600))
	run(t, "tar", "-czf", archive, "--owner=0", "--group=0", "--numeric-owner", "-C", root, ".")
}

var postgresURL = regexp.MustCompile(`postgres(ql)?://[^"]*`)

func mkdir(t testing.TB, path string) string {
	t.Helper()
	must(t, os.Mkdir(path, 0o700))
	return path
}

func thaw(t *testing.T, archive string) {
	ctx, root := t.Context(), t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	run(t, "tar", "-xzf", archive, "--no-same-owner", "-C", root)
	for _, side := range filesOn(t, at("stick"), "*.parity") {
		spoil(t, strings.TrimSuffix(side, "parity")+"satchel", flipAt(600))
	}
	n := &network{t: t, stick: t.TempDir()}
	n.c, n.a, n.b = n.newSite(geoPackage), n.newSite(geoPackage), n.newSite(postGIS)
	restorePostGIS(t, n.b.db, at("b.dump"))
	must(t, node.SetDatabase(ctx, at("b/node"), n.b.db.Address()))
	n.a.restore(at("a"))
	n.b.restore(at("b"))
	// Central's keys come from their backup.
	copyHome(t, n.c.home, at("central"))
	must(t, os.RemoveAll(filepath.Join(n.c.folder(), "keys")))
	passphrase := func() (string, error) { return frozenPassphrase, nil }
	n.c.adopt(node.RestoreKeys(ctx, n.c.folder(), at("keys.backup"), node.RestoreOptions{Passphrase: passphrase}))
	take := func(s *site, folder string) {
		t.Helper()
		results, err := importer.Run(ctx, s.Node, openBox(t, folder), importer.Options{})
		must(t, err)
		if results == nil || slices.ContainsFunc(results, func(r importer.Result) bool { return r.Outcome != importer.Applied }) {
			t.Fatalf("%s, from %s: %+v", s.Name(), filepath.Base(folder), results)
		}
	}

	contains(t, n.a.satchel("remote", "list"), "hq.invalid")
	contains(t, n.a.satchel("broker", "list"), "broker.invalid")
	contains(t, n.c.satchel("log", "--json"), `"a"`, `"b"`)
	equal(t, "the conflict", sides(n.c.conflicts(1)[0], "n"), "1|20|10")
	take(n.a, at("answer"))
	take(n.c, at("stick"))
	onward := t.TempDir()
	relay := n.depot("--from", t.TempDir(), "--to", onward, "--cache-age", century.String())
	copyHome(t, relay.home, at("relay"))
	contains(t, relay.carry(0), "published")
	take(n.c, onward)
	n.c.expect(added, "answered", "merged", "on a stick", "relayed")
	equal(t, "central's photo", n.c.shows("on a stick"), "a photo")
	n.c.expect("SELECT count(*) FROM road WHERE substr(geom, -960) = substr("+track(30)+", -960)", "1")

	n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
	join := func(name string) *site {
		s := n.newSite(geoPackage)
		s.adopt(node.Join(ctx, s.folder(), at(name+".invite"), s.db.Address(), node.JoinOptions{Passphrase: passphrase}))
		return s
	}
	plain, sealed := join("plain"), join("sealed")
	take(plain, at("snapshot"))
	plain.expect("SELECT name, n, depth, seen FROM t WHERE fid < 4 ORDER BY fid",
		"one|10|0.1|2020-02-29", "two|2|1e-300|∅", "três|3|∅|1999-12-31")
	plain.expect("SELECT count(*) FROM t WHERE geom = ST_Point(11.5761234, 48.1374321, 4326)", "1")
	for range 3 {
		plain.sync()
		sealed.sync()
		n.settle()
	}
	for _, s := range append(n.sites(), plain, sealed) {
		s.expect(added, "answered", "merged", "on a stick", "relayed", "unsealed")
		s.expect("SELECT name, n FROM t WHERE fid < 4 ORDER BY fid", "one|20", "two|2")
		findings, err := s.Verify(ctx)
		must(t, err)
		if findings == nil || slices.ContainsFunc(findings, func(f node.Finding) bool { return !f.Sound() }) {
			t.Errorf("%s is not sound: %+v", s.Name(), findings)
		}
	}
	n.allShow("on a stick", "a photo")
}
