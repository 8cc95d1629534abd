package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// Only central can tell that a name with a capital breaks its rule.
var family = forTable("parent", nextCode+`
	CREATE TABLE parent (k text PRIMARY KEY DEFAULT parent_code(), name text CHECK (name ~ '^[a-z]'), note text);
	CREATE TABLE child (id serial PRIMARY KEY, parent text REFERENCES parent, name text);`)

const families = "SELECT c.name, p.name FROM child c LEFT JOIN parent p ON p.k = c.parent ORDER BY 1"

func (s *site) addChild(parent, child string) {
	s.exec(fmt.Sprintf("INSERT INTO child (parent, name) SELECT k, '%s' FROM parent WHERE name = '%s'", child, parent))
}

// correct resolves the conflict in the layer parent with a value, and keeps the unit's version in all others.
func (s *site) correct(open int, set string) {
	for _, c := range s.conflicts(open) {
		if c.Layer == "parent" {
			s.satchel("conflicts", "resolve", c.ID, "--set", set)
		} else {
			equal(s.t, "the cause in "+c.Layer, c.Code, "no-parent")
		}
	}
	s.satchel("conflicts", "resolve", "--all", "--keep", "unit")
}

func TestAStandInIsReplacedWhereNothingDeclaresIt(t *testing.T) {
	for _, name := range []string{"function", "plain bigint", "number of a domain", "text by trigger"} {
		t.Run(name, func(t *testing.T) {
			kind := keyKinds[name]
			sql := kind.before + "CREATE TABLE child (id serial PRIMARY KEY, parent " + strings.Fields(kind.key)[0] + ", name text);" +
				"CREATE TABLE {t} (k " + kind.key + " PRIMARY KEY, name text); CREATE TABLE album (id serial PRIMARY KEY, parents text);"
			if kind.trigger != "" {
				sql += setBy(kind.trigger)
			}
			sql = strings.Replace(sql, "parent positive", "parent integer", 1)
			withEachUnit(t, forTable("parent", sql), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO parent (name) VALUES ('first'); INSERT INTO album (parents) SELECT '{' || k || '}' FROM parent")
				n.a.addChild("first", "early")
				n.a.push()
				answer := n.a.answer()
				n.a.addChild("first", "late")
				n.a.exec("UPDATE album SET parents = (SELECT '{' || k || ',' || k || '}' FROM parent)")
				n.a.receive(answer, importer.Applied)
				n.rest(0)
				n.expect(families, "early|first", "late|first")
				n.expect("SELECT parents FROM album", fmt.Sprintf("{%s,%[1]s}", n.c.query("SELECT k FROM parent")[0]))
			})
		})
	}
}

func TestAStandInThatAnEditorStillHeldIsReplaced(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, family)
	n.a.exec("INSERT INTO parent (name) VALUES ('first')")
	standIn := n.a.query("SELECT k FROM parent")[0]
	n.a.exchange()
	n.a.exec("INSERT INTO child (parent, name) VALUES ('" + standIn + "', 'kid')")
	n.rest(0)
	n.expect(families, "kid|first")
}

func TestAStandInIsReplacedInOneColumnOfAReference(t *testing.T) {
	sql := forTable("parent", nextCode+`CREATE TABLE parent (d int, k text DEFAULT parent_code(), name text, PRIMARY KEY (d, k));
		CREATE TABLE child (id serial PRIMARY KEY, d int, parent text, name text, FOREIGN KEY (d, parent) REFERENCES parent);
		INSERT INTO parent (d, name) VALUES (1, 'old'); INSERT INTO child (d, parent, name) VALUES (1, 'W-1', 'kid'), (1, 'W-1', 'late')`)
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		const move = "UPDATE child SET parent = (SELECT k FROM parent WHERE name = 'new') WHERE name = "
		n.a.exec("INSERT INTO parent (d, name) VALUES (1, 'new');" + move + "'kid'")
		n.a.push()
		n.a.exec(move + "'late'")
		n.a.push()
		n.rest(0)
		n.expect(families, "kid|new", "late|new")
	})
}

func TestChildrenFollowAParentThatGoesInByAResolution(t *testing.T) {
	t.Parallel()
	const more = `CREATE TABLE tag (parent text REFERENCES parent, tag text, PRIMARY KEY (parent, tag));
		CREATE TABLE remark (id serial PRIMARY KEY, about text)`
	for _, at := range []string{"central", "unit"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postGIS, postGIS, family+more)
			n.a.exec("INSERT INTO parent (name) VALUES ('First'); INSERT INTO tag (parent, tag) SELECT k, 'red' FROM parent")
			n.a.addChild("First", "kid")
			n.a.push()
			n.a.exec("INSERT INTO remark (about) SELECT k FROM parent")
			n.rest(4)
			map[string]*site{"central": n.c, "unit": n.a}[at].correct(4, "name=first")
			n.rest(0)
			n.expect(families, "kid|first")
			n.expect("SELECT p.name, tag FROM tag, remark, parent p WHERE k = parent AND k = about", "first|red")
		})
	}
}

func TestChildrenOfARowWhoseKeyWasTakenStayItsOwn(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"central", "unit"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postGIS, postGIS, family)
			n.b.exec("INSERT INTO parent (k, name) VALUES ('T1', 'by b')")
			n.b.push()
			n.a.exec("INSERT INTO parent (k, name) VALUES ('T1', 'by a')")
			n.a.addChild("by a", "early")
			n.a.push()
			n.a.addChild("by a", "late")
			n.a.exec("UPDATE parent SET note = 'of a'")
			n.a.push()
			n.rest(3)
			n.expect(families)
			map[string]*site{"central": n.c, "unit": n.a}[at].correct(3, "k=T2")
			n.rest(0)
			n.a.addChild("by b", "meant for it")
			n.rest(0)
			n.expect(families, "early|by a", "late|by a", "meant for it|by b")
			n.expect("SELECT k, name, note FROM parent ORDER BY 1", "T1|by b|∅", "T2|by a|of a")
		})
	}
}

func TestARowThatWaitedAtCentralGoesInOnce(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, family+"INSERT INTO parent (name) SELECT 'seed' FROM generate_series(1, 120)")
	n.c.satchel("config", "allow-edits", "true")
	n.c.exec("DELETE FROM parent")
	n.a.exec("INSERT INTO parent (name) VALUES ('first')")
	n.a.addChild("first", "early")
	n.a.push()
	n.a.exec("UPDATE parent SET note = 'later' WHERE name = 'first'")
	n.a.addChild("first", "late")
	n.a.exchange()
	n.c.satchel("layer", "confirm", "parent")
	n.rest(0)
	n.expect("SELECT name, note FROM parent", "first|later")
	n.expect(families, "early|first", "late|first")
}

func TestAKeyArrivesWhileItsChildrenAreHeld(t *testing.T) {
	withEachUnit(t, family+"INSERT INTO child (name) SELECT 'seed' FROM generate_series(1, 120)", func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO parent (name) VALUES ('first')")
		n.a.addChild("first", "early")
		n.a.push()
		n.a.exec("DELETE FROM child WHERE name = 'seed'")
		n.a.addChild("first", "late")
		n.a.pull()
		equal(t, "held", n.a.held("child"), true)
		n.a.satchel("layer", "confirm", "child")
		n.rest(0)
		n.expect("SELECT k, name FROM parent", "W-1|first")
		n.expect(families, "early|first", "late|first")
	})
}

func TestTheKeyOfADeletedRowIsNotGivenAgain(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE parent (k bigint PRIMARY KEY, name text, note text);
		INSERT INTO parent VALUES (1, 'one'), (2, 'old');
		CREATE TABLE child (id serial PRIMARY KEY, parent bigint REFERENCES parent, name text)`)
	n.b.exec("UPDATE parent SET note = 'of the old one' WHERE k = 2")
	n.b.addChild("old", "kid")
	n.a.exec("DELETE FROM parent WHERE k = 2")
	n.a.push()
	n.a.exec("INSERT INTO parent (name) VALUES ('new')")
	n.a.push()
	n.rest(2)
	n.expect("SELECT k, note FROM parent WHERE name = 'new'", "3|∅")
	n.expect(families)
}

func TestASequenceThatARestoreSetBackGivesNoKeyTwice(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, family)
	dump := filepath.Join(t.TempDir(), "dump")
	dumpPostGIS(t, n.c.db, dump)
	n.a.exec("INSERT INTO parent (name) VALUES ('by a')")
	n.a.addChild("by a", "kid of a")
	n.settle()
	n.c.exec("DROP TABLE child, parent; DROP FUNCTION parent_code; DROP SEQUENCE parent_codes; DROP SCHEMA satchel_sync CASCADE")
	restorePostGIS(t, n.c.db, dump)
	n.settle()
	n.b.exec("INSERT INTO parent (name) VALUES ('by b')")
	n.b.addChild("by b", "kid of b")
	n.settle()
	n.expect(families, "kid of a|by a", "kid of b|by b")
}

func TestATypedKeyIsNotTakenForACopy(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, family+"INSERT INTO parent (name) VALUES ('well')")
	n.a.exec("INSERT INTO parent (k, name) VALUES ('W-1_2026', 'well'), ('W-1_1', 'its pump'), ('W-1_2', 'well')")
	n.rest(0)
	n.expect("SELECT k, name FROM parent WHERE k LIKE 'W-1%' ORDER BY 1", "W-1|well", "W-1_1|its pump", "W-1_2026|well")
	n.expect("SELECT name FROM parent WHERE k = 'W-2'", "well")
}

func TestADefaultThatCountsRowsSeesEachNewOne(t *testing.T) {
	const sql = `CREATE TABLE parent (k text PRIMARY KEY, name text);
		CREATE FUNCTION code() RETURNS text LANGUAGE sql AS $$SELECT 'W-' || (count(*) + 1) FROM parent$$;
		CREATE TABLE child (id serial PRIMARY KEY, parent text NOT NULL REFERENCES parent, n int, name text);
		CREATE FUNCTION next_n() RETURNS int LANGUAGE sql AS $$SELECT coalesce(max(n), 0) + 1 FROM child$$;
		ALTER TABLE parent ALTER k SET DEFAULT code(); ALTER TABLE child ALTER n SET DEFAULT next_n()`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		for _, name := range []string{"one", "two", "three"} {
			n.a.exec("INSERT INTO parent (name) VALUES ('" + name + "')")
			n.a.addChild(name, name)
		}
		n.rest(0)
		n.expect("SELECT k FROM parent ORDER BY 1", "W-1", "W-2", "W-3")
		n.expect("SELECT n FROM child ORDER BY 1", "1", "2", "3")
		n.expect(families, "one|one", "three|three", "two|two")
	})
}

func TestAttachmentsStayWithARowWhoseKeyIsReplaced(t *testing.T) {
	sql := forTable("t", nextCode+"CREATE TABLE t (k text PRIMARY KEY DEFAULT t_code(), name text, photo text)")
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.a.shoot("one", "DCIM/1.jpg", "first")
		n.a.exec("INSERT INTO t (name, photo) VALUES ('late', 'DCIM/late.jpg')")
		n.a.sync()
		n.c.sync()
		n.a.sync()
		n.a.put("DCIM/late.jpg", "second")
		n.settle()
		n.c.conflicts(0)
		equal(t, "the photos at the other unit", fmt.Sprint(n.b.album()), fmt.Sprint(n.a.album()))
		contains(t, fmt.Sprint(n.b.album()), "second")
	}, node.LayerOptions{Attachments: []node.Attachments{{Column: "photo", Dir: "DCIM"}}})
}

func TestADeleteKnowsTheParentsKeyAndNotItsOwn(t *testing.T) {
	s := forTable("parent", nextCode+`
		CREATE TABLE parent (k text PRIMARY KEY DEFAULT parent_code(), name text);
		CREATE TABLE child (k text PRIMARY KEY DEFAULT parent_code(), parent text, name text, made date DEFAULT current_date);`)
	withEachUnit(t, s, func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO parent (name) VALUES ('oak')")
		n.a.push()
		aboutParent := n.a.answer()
		n.a.addChild("oak", "acorn")
		n.a.push()
		n.a.exec("DELETE FROM child")
		n.a.receive(aboutParent, importer.Applied)
		n.rest(0)
		n.c.expect("SELECT count(*) FROM child", "0")
	})
}
