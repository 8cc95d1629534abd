package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func TestLateCommitIsInALaterRevision(t *testing.T) {
	n := postgresNetwork(t, points())
	slow := n.a.connect("satchel")
	slow.exec("BEGIN; INSERT INTO t (name) VALUES ('late'); UPDATE t SET n = 10 WHERE fid = 1")
	n.a.exec("INSERT INTO t (name) VALUES ('prompt')")
	equal(t, "rows inserted", n.a.push().Inserted, 1)
	n.c.expect(added, "prompt")
	// The acknowledgement has no rows, and passes the transaction, whose note is older than the one it acknowledges.
	n.a.pull()
	slow.exec("COMMIT")
	n.converge()
	n.expect(added, "late", "prompt")
	n.expect("SELECT n FROM t WHERE fid = 1", "10")
}

// startImport imports in the background. finish waits for the bundle to be applied.
func (s *site) startImport(p parcel) (finish func() importer.Result) {
	var results []importer.Result
	box, done := p.box(s.t), make(chan error, 1)
	go func() {
		var err error
		results, err = importer.Run(s.t.Context(), s.Node, box, importer.Options{})
		done <- err
	}()
	return func() importer.Result {
		s.t.Helper()
		must(s.t, <-done)
		if len(results) != 1 || results[0].Outcome != importer.Applied {
			s.t.Fatalf("import at %s: got %+v", s.Name(), results)
		}
		return results[0]
	}
}

func TestImportDoesNotOverwriteARacingTransaction(t *testing.T) {
	n := postgresNetwork(t, points().dense())
	n.b.exec("UPDATE t SET name = 'b' WHERE fid < 3; INSERT INTO t (name) VALUES ('from b')")
	n.b.push()
	editor := n.a.connect("satchel")
	editor.exec("BEGIN; UPDATE t SET n = 10 WHERE fid = 1; UPDATE t SET name = 'a' WHERE fid = 2; INSERT INTO t (name) VALUES ('from a')")
	finish := n.a.startImport(n.a.answer())
	n.a.awaitQueue("t")
	editor.exec("UPDATE t SET n = 40 WHERE fid = 4; COMMIT")
	finish()
	n.converge()
	n.expect("SELECT fid, name, n FROM t ORDER BY 1", "1|b|10", "2|b|2", "3|three|3", "4|from b|∅", "5|from a|40")
	equal(t, "the clash", sides(n.c.conflicts(1)[0], "name"), "two|a|b")
}

func TestDeadlockedImportStartsAgain(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec(`CREATE TABLE public.log (fid int); CREATE SEQUENCE tries;
		CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS
			$$BEGIN PERFORM nextval('tries'); INSERT INTO log VALUES (NEW.fid); RETURN NULL; END$$;
		CREATE TRIGGER log AFTER UPDATE OF name ON t FOR EACH ROW EXECUTE FUNCTION log()`)
	n.b.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
	n.b.push()
	// Whoever looks for the deadlock first is its victim, and only a superuser can put that off.
	editor := n.a.connect("postgres")
	editor.exec("SET deadlock_timeout = '10min'; BEGIN; LOCK log")
	finish := n.a.startImport(n.a.answer())
	n.a.awaitQueue("log")
	editor.exec("UPDATE t SET n = 10 WHERE fid = 1; COMMIT")
	equal(t, "rows updated", finish().Updated, 1)
	n.a.expect("SELECT last_value > 1, (SELECT count(*) FROM log) FROM tries", "t|1")
	n.converge()
	n.expect("SELECT name, n FROM t WHERE fid = 1", "uno|10")
	n.c.conflicts(0)
}

func TestTruncateIsCaptured(t *testing.T) {
	n := postgresNetwork(t, points())
	n.c.refuses("TRUNCATE t", "satchel")
	n.a.exec("TRUNCATE t; INSERT INTO t (fid, name, n, geom) VALUES (2, 'two', 20, ST_Point(2, 2, 4326))")
	got := n.a.push()
	equal(t, "inserted, updated and deleted", [3]int64{got.Inserted, got.Updated, got.Deleted}, [3]int64{0, 1, 2})
	n.converge()
	n.expect("SELECT fid, n FROM t", "2|20")
}

func TestTruncateOfALargeLayerIsHeld(t *testing.T) {
	s := points()
	s.seed = "INSERT INTO t (n) SELECT generate_series(1, 300)"
	n := postgresNetwork(t, s)
	n.a.exec("TRUNCATE t")
	n.settle()
	n.a.holds("t", "300 of its 300 rows")
	must(t, n.a.DiscardLayer(t.Context(), "t"))
	n.converge()
	n.expect("SELECT count(*) FROM t", "300")
}

func TestPartitionsAreCaptured(t *testing.T) {
	s := madeBy(t, `CREATE TABLE t (k int PRIMARY KEY, v text) PARTITION BY RANGE (k);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
		INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c')`)
	s.allowEdits = true
	n := postgresNetwork(t, s)
	for _, step := range [][2]string{
		{"INSERT INTO low VALUES (3, 'd'); UPDATE high SET v = 'e'; DELETE FROM low WHERE k = 1", "2b 3d 11e"},
		{"UPDATE t SET k = 12 WHERE k = 2", "3d 11e 12b"},
		{"TRUNCATE high", "3d"},
		{"CREATE TABLE later (LIKE t); INSERT INTO later VALUES (21, 'f'); " +
			"ALTER TABLE t ATTACH PARTITION later FOR VALUES FROM (20) TO (30)", "3d 21f"},
		{"INSERT INTO later VALUES (22, 'g')", "3d 21f 22g"},
		{"ALTER TABLE t DETACH PARTITION low; UPDATE low SET v = 'h'; " +
			"ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)", "3h 21f 22g"},
		{"ALTER TABLE low DISABLE TRIGGER USER; UPDATE low SET v = 'i'", "3i 21f 22g"},
		{"UPDATE low SET v = 'j'", "3j 21f 22g"},
		{"ALTER TABLE t DETACH PARTITION later", "3j"},
		{"TRUNCATE later; INSERT INTO later VALUES (23, 'no longer synced')", "3j"},
	} {
		t.Log(step[0])
		n.c.exec(step[0])
		n.a.exchange()
		n.a.expect("SELECT string_agg(k || v, ' ' ORDER BY k) FROM t", step[1])
	}
	n.a.exec("INSERT INTO t VALUES (15, 'fits'), (99, 'has no partition')")
	n.converge()
	n.c.expect("SELECT k FROM high", "15")
	equal(t, "the reason names partitions", strings.Contains(n.c.conflicts(1)[0].Reason, "no partition"), true)
}

func TestCascadesAtAUnitTravel(t *testing.T) {
	n := postgresNetwork(t, madeBy(t, `CREATE TABLE species (code text PRIMARY KEY);
		CREATE TABLE tree (fid serial PRIMARY KEY, code text REFERENCES species ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE nest (fid serial PRIMARY KEY, tree int REFERENCES tree ON DELETE SET NULL);
		INSERT INTO species VALUES ('oak'), ('elm'), ('ash'); INSERT INTO tree (code) VALUES ('oak'), ('elm'), ('ash');
		INSERT INTO nest (tree) VALUES (1), (2), (3)`))
	n.a.exec("DELETE FROM species WHERE code = 'oak'; UPDATE species SET code = 'ulmus' WHERE code = 'elm'")
	n.converge()
	n.c.conflicts(0)
	n.expect("SELECT n.fid, t.code FROM nest n LEFT JOIN tree t ON t.fid = n.tree ORDER BY 1", "1|∅", "2|ulmus", "3|ash")
	n.a.exec("TRUNCATE species CASCADE")
	n.converge()
	n.c.conflicts(0)
	n.expect("SELECT (SELECT count(*) FROM tree), count(*) FROM nest", "0|0")
}

func TestRowSecurityHidesNothingFromCapture(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON t USING (fid = 1); GRANT ALL ON t TO editor")
	n.a.connect("editor").exec("UPDATE t SET n = 10")
	n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")
	n.converge()
	n.expect("SELECT n FROM t ORDER BY fid", "10", "20", "3")

	n.a.exec("UPDATE t SET n = 30 WHERE fid = 3; ALTER TABLE t FORCE ROW LEVEL SECURITY")
	n.a.exchange()
	n.a.holds("t", "NO FORCE ROW LEVEL SECURITY")
	n.c.expect("SELECT n FROM t ORDER BY fid", "10", "20", "3")
	n.a.exec("ALTER TABLE t NO FORCE ROW LEVEL SECURITY")
	n.converge()
	n.expect("SELECT n FROM t ORDER BY fid", "10", "20", "30")
}

func TestEditsThatFireNoTriggerAreFound(t *testing.T) {
	n := postgresNetwork(t, points())
	superuser := n.a.connect("postgres")
	for i, sql := range []string{
		"ALTER TABLE t DISABLE TRIGGER USER; UPDATE t SET n = %d",
		"ALTER TABLE t DISABLE TRIGGER ALL; UPDATE t SET n = %d; ALTER TABLE t ENABLE TRIGGER ALL",
		"ALTER TABLE t DISABLE TRIGGER satchel_update; UPDATE t SET n = %d; ALTER TABLE t ENABLE ALWAYS TRIGGER satchel_update",
		"SET LOCAL session_replication_role = replica; UPDATE t SET n = %d",
		"ALTER TABLE t ALTER n TYPE integer USING %d",
		"ALTER TABLE t DROP n, ADD n integer DEFAULT %d",
		"UPDATE t SET n = %d",
	} {
		t.Log(sql)
		superuser.exec(fmt.Sprintf(sql, 100+i))
		n.a.exchange()
		n.c.expect("SELECT DISTINCT n FROM t", fmt.Sprint(100+i))
	}
	n.a.exec("DROP TRIGGER satchel_update ON t; UPDATE t SET n = 0")
	n.a.holds("t", "changes 3")
	must(t, n.a.ConfirmLayer(t.Context(), "t"))
	n.converge()
	n.expect("SELECT DISTINCT n FROM t", "0")
}

func TestStampAndAuditTriggersFireOnceAndKnowTheSite(t *testing.T) {
	s := points()
	s.tables[0].columns += ", edited DATETIME"
	s.layers.Latest = []string{"edited"}
	n := postgresNetwork(t, s)
	for _, s := range n.sites() {
		s.exec(`CREATE TABLE audit (id serial, site text, name text, n int);
			CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.edited = clock_timestamp(); RETURN NEW; END$$;
			CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
				INSERT INTO audit (site, name, n) VALUES (nullif(current_setting('satchel.unit', true), ''), NEW.name, NEW.n);
					RETURN NULL; END$$;
			CREATE TRIGGER stamp BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
			CREATE TRIGGER audit AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit()`)
	}
	n.a.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.a.push()
	n.b.push()
	// Each node's own trigger stamps the row last.
	n.local = []string{"edited"}
	n.converge()
	n.c.conflicts(0)
	const audit = "SELECT site, name, n FROM audit ORDER BY id"
	n.c.expect(audit, "a|uno|1", "b|uno|10")
	n.a.expect(audit, "∅|uno|1", "central|uno|10")
	n.b.expect(audit, "∅|one|10", "central|uno|10")
}

func TestDeferredAuditTriggerKnowsTheSite(t *testing.T) {
	n := postgresNetwork(t, points())
	n.c.exec(`CREATE TABLE audit (site text);
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			INSERT INTO audit VALUES (current_setting('satchel.unit')); UPDATE t SET n = 99 WHERE fid = NEW.fid; RETURN NULL; END$$;
		CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit()`)
	n.a.exec("INSERT INTO t (name) VALUES ('four')")
	n.converge()
	n.c.expect("SELECT site FROM audit", "a")
	n.expect("SELECT n FROM t WHERE fid = 4", "99")
}

func TestEditorNeedsNoGrantOnSatchelsSchema(t *testing.T) {
	n := postgresNetwork(t, points())
	for _, s := range []*site{n.c, n.a} {
		s.exec("GRANT ALL ON t TO editor; GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO editor")
		s.expect("SELECT has_schema_privilege('editor', 'satchel_sync', 'USAGE')", "f")
	}
	editor := n.a.connect("editor")
	editor.exec("INSERT INTO t (name) VALUES ('four'); UPDATE t SET name = 'a' WHERE fid = 1; " +
		"DELETE FROM t WHERE fid = 2; UPDATE t SET fid = 9 WHERE fid = 3")
	n.b.exec("UPDATE t SET name = 'b' WHERE fid = 1")
	n.b.push()
	n.converge()
	n.expect("SELECT fid, name FROM t ORDER BY 1", "1|b", "4|four", "9|three")
	mentions(t, editor.try("UPDATE t SET n = 0 WHERE fid = 1"), "conflict")
	mentions(t, editor.try("TRUNCATE t"), "conflict")
	mentions(t, n.c.connect("editor").try("UPDATE t SET n = 0"), "central")
}

// mentions checks that an error has all of these words.
func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func TestUnfitTablesAreRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	c := (&network{t: t}).newSite(postGIS)
	c.exec(`CREATE TABLE good (k int PRIMARY KEY); CREATE TABLE keyless (k int); CREATE VIEW seen AS TABLE good;
		CREATE MATERIALIZED VIEW stored AS TABLE good; CREATE UNLOGGED TABLE fleeting (k int PRIMARY KEY);
		CREATE TABLE hidden (k int PRIMARY KEY); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
		CREATE TABLE split (k int) PARTITION BY LIST (k); CREATE TABLE part PARTITION OF split DEFAULT;
		CREATE TABLE twins (k int PRIMARY KEY, v text, "V" text); CREATE TABLE gpkg_mine (k int PRIMARY KEY);
		CREATE TABLE derived (v int, k int GENERATED ALWAYS AS (v + 1) STORED PRIMARY KEY)`)
	c.connect("postgres").exec("CREATE TABLE theirs (k int PRIMARY KEY); ALTER TABLE theirs OWNER TO editor")
	c.adopt(node.Init(t.Context(), c.folder(), c.db.Address(), node.InitOptions{}))
	unfit := map[string][2]string{
		"keyless":   {"no primary key", "ALTER TABLE"},
		"seen":      {"a view", "--mode publish"},
		"stored":    {"a view", "--mode publish"},
		"fleeting":  {"unlogged", "SET LOGGED"},
		"hidden":    {"row security", "NO FORCE"},
		"split":     {"no primary key", "ALTER TABLE"},
		"part":      {"a partition", "add the table"},
		"twins":     {"letter case", "rename"},
		"gpkg_mine": {"GeoPackage", "--as"},
		"derived":   {"generated", "plain one"},
		"theirs":    {"role editor", "GRANT editor TO satchel"},
	}
	for name, words := range unfit {
		_, err := c.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"good", name}})
		mentions(t, err, `"`+name+`"`, words[0], words[1])
	}
	c.expect("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'satchel%'", "0")
	all, err := c.AddLayers(t.Context(), node.LayerOptions{All: true})
	must(t, err)
	sameLines(t, "layers", c.layerNames(), []string{"good"})
	equal(t, "tables skipped", len(all.Skipped), len(unfit))
}

func TestTableWithAnUnfitPartitionIsRefusedOrSkipped(t *testing.T) {
	n := postgresNetwork(t, points())
	n.c.exec("CREATE TABLE public.split (k int PRIMARY KEY) PARTITION BY LIST (k); " +
		"CREATE UNLOGGED TABLE public.part PARTITION OF split DEFAULT")
	_, err := n.c.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"split"}})
	mentions(t, err, "partition part", "unlogged", "detach")
	all, err := n.c.AddLayers(t.Context(), node.LayerOptions{All: true})
	must(t, err)
	equal(t, "skipped", slices.ContainsFunc(all.Skipped, func(s node.Skipped) bool { return s.Name == "split" }), true)
}

func TestLostConnectionLeavesTheNodeAsItWas(t *testing.T) {
	n := postgresNetwork(t, points())
	n.b.exec("INSERT INTO t (name) VALUES ('b'); DELETE FROM t WHERE fid = 2; UPDATE t SET n = 10 WHERE fid = 1")
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	survive := func(s *site, p parcel) {
		snapshot := func() (lines []string) {
			for _, table := range []string{"t", "satchel_sync.state", "satchel_sync.notes", "satchel_sync.marker", "satchel_sync.locks"} {
				lines = append(lines, s.query("SELECT r::text FROM "+table+" r ORDER BY 1")...)
			}
			return lines
		}
		before := snapshot()
		s.exec("CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS " +
			"$$BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END$$")
		// Once among the rows, and once when all but the commit is done.
		for _, moment := range [][2]string{{"INSERT", "t"}, {"DELETE", "satchel_sync.marker"}} {
			s.exec(fmt.Sprintf("CREATE TRIGGER hang_up AFTER %s ON %s EXECUTE FUNCTION hang_up()", moment[0], moment[1]))
			_, err := importer.Run(t.Context(), s.Node, p.box(t), importer.Options{})
			mentions(t, err, "was lost", "run this again")
			sameLines(t, "rows and state", snapshot(), before)
			s.exec("DROP TRIGGER hang_up ON " + moment[1])
		}
		s.receive(p, importer.Applied)
	}
	survive(n.c, n.b.send())
	survive(n.a, n.a.answer())
	n.converge()
	n.expect("SELECT name, n FROM t ORDER BY name", "a|∅", "b|∅", "one|10", "three|3")
	n.c.conflicts(0)
}
