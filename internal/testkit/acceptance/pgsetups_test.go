package acceptance

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

func TestADatabaseThatPublishesAllItsTablesSyncs(t *testing.T) {
	t.Parallel()
	publishing := func(t testing.TB, home string) database {
		db := postGIS(t, home)
		pgtest.Exec(t, db.(pgDatabase).As("postgres"), "CREATE PUBLICATION everything FOR ALL TABLES")
		return db
	}
	n := newNetwork(t, publishing, publishing, points())
	n.a.exec("UPDATE t SET name = 'by a' WHERE fid = 1; DELETE FROM t WHERE fid = 2")
	n.b.exec("UPDATE t SET name = 'by b' WHERE fid = 1")
	n.settle()
	n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
	n.converge()
	n.expect("SELECT name FROM t ORDER BY fid", "by b", "three")
}

func TestRowsThatArriveByASubscriptionTravel(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id int PRIMARY KEY, name text)"
	source := pgtest.Elsewhere(t)
	pgtest.Exec(t, source.URL(), table+"; INSERT INTO t VALUES (1, 'copied'), (2, 'doomed'); CREATE PUBLICATION p FOR TABLE t")
	n := bothEngines(t, postGIS, postGIS, table)
	admin := n.c.connect("postgres")
	name := n.c.query("SELECT current_database()")[0]
	admin.exec("CREATE SUBSCRIPTION " + name + " CONNECTION '" + source.As("postgres") + "' PUBLICATION p")
	t.Cleanup(func() {
		pgtest.Exec(t, n.c.postgres().As("postgres"), "DROP SUBSCRIPTION "+name)
	})
	arrives := func(want ...string) {
		const rows = "SELECT id, name FROM t ORDER BY 1"
		eventually(t, "the rows are replicated", func() bool { return fmt.Sprint(n.c.query(rows)) == fmt.Sprint(want) })
		n.rest(0)
		n.expect(rows, want...)
	}
	arrives("1|copied", "2|doomed")
	pgtest.Exec(t, source.URL(), "UPDATE t SET name = 'changed' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'new')")
	arrives("1|changed", "3|new")
}

// withExtensions is a database that has extensions, each given as it follows CREATE EXTENSION.
func withExtensions(extensions ...string) engine {
	return func(t testing.TB, _ string) database {
		db := pgtest.Plain(t)
		pgtest.Exec(t, db.As("postgres"), "CREATE SCHEMA ext; GRANT USAGE ON SCHEMA ext TO PUBLIC; "+
			"CREATE EXTENSION "+strings.Join(extensions, "; CREATE EXTENSION "))
		return pgDatabase{db, db.URL()}
	}
}

func TestKeysOfAnExtensionsTypeSync(t *testing.T) {
	for kind, keys := range map[string][2]string{"ltree": {"top.a", "top.b"}, "citext": {"Alpha", "Beta"}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			e := withExtensions(kind)
			n := bothEngines(t, e, e,
				fmt.Sprintf("CREATE TABLE t (k %s PRIMARY KEY, name text); INSERT INTO t VALUES ('%s', 'old')", kind, keys[0]))
			n.a.exec(fmt.Sprintf("UPDATE t SET name = 'by a'; INSERT INTO t (k, name) VALUES ('%s', 'new')", keys[1]))
			n.b.exec("UPDATE t SET name = 'by b'")
			n.rest(1)
			n.b.refuses("UPDATE t SET name = 'again'", "conflict")
			n.b.exec("UPDATE t SET name = 'newer' WHERE name = 'new'")
			n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
			n.rest(0)
			n.expect("SELECT k, name FROM t ORDER BY name", keys[0]+"|by b", keys[1]+"|newer")
		})
	}
}

func TestPostGISMayBeInASchemaOfItsOwn(t *testing.T) {
	for name, schemas := range map[string][2]string{"at central": {"ext", "public"}, "at the unit": {"public", "ext"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			central, unit := schemas[0], schemas[1]
			n := bothEngines(t, withExtensions("postgis SCHEMA "+central), withExtensions("postgis SCHEMA "+unit), fmt.Sprintf(
				`CREATE TABLE t (id serial PRIMARY KEY, geom %s.geometry(Point, 2056) CHECK (%[1]s.ST_X(geom) > 0));
				CREATE INDEX ON t USING gist (geom); INSERT INTO t (geom) VALUES ('SRID=2056;POINT(1 1)')`, central))
			n.b.exec("INSERT INTO t (geom) VALUES ('SRID=2056;POINT(2 2)')")
			n.b.refuses("INSERT INTO t (geom) VALUES ('SRID=2056;POINT(-2 2)')", "t_geom_check")
			n.rest(0)
			n.c.expect("SELECT "+central+".ST_X(geom) FROM t ORDER BY 1", "1", "2")
			n.b.expect("SELECT "+unit+".ST_X(geom) FROM t ORDER BY 1", "1", "2")
		})
	}
}

func TestAByteThatIsNoUTF8StopsNoOtherLayer(t *testing.T) {
	t.Parallel()
	bytesAsText := func(t testing.TB, _ string) database {
		db := pgtest.Encoded(t, "SQL_ASCII")
		return pgDatabase{db, db.URL()}
	}
	n := bothEngines(t, bytesAsText, withoutPostGIS, `CREATE TABLE t (id serial PRIMARY KEY, name text);
		INSERT INTO t (name) VALUES ('Zürich'); CREATE TABLE other (id serial PRIMARY KEY, name text);
		CREATE TABLE faulty (LIKE t INCLUDING ALL); INSERT INTO faulty VALUES (7, E'\xe8')`)
	contains(t, n.c.satchel("layer", "add", "--all"), "skipped faulty", `in the row with "id" = 7`)
	n.c.satchel("config", "allow-edits", "true")
	n.c.exec(`INSERT INTO t (name) VALUES (E'Gen\xe8ve'); INSERT INTO other (name) VALUES ('travels')`)
	n.a.exchange()
	n.a.expect("SELECT name FROM other", "travels")
	problem := n.c.status().Problems[0].Text
	contains(t, problem, `column "name" has text that is not UTF-8, in the row with "id" = `)
	_, remedy, _ := strings.Cut(problem, "run: ")
	n.c.exec(remedy)
	n.rest(0)
	n.expect("SELECT name FROM t ORDER BY id", "Zürich", "Genève")
}

func TestAURLMayHaveLibpqsParameters(t *testing.T) {
	t.Parallel()
	c := (&network{t: t}).newSite(postGIS)
	u, err := url.Parse(c.db.Address())
	must(t, err)
	u.Host = "localhost:" + u.Port()
	u.RawQuery += "&hostaddr=127.0.0.1&keepalives=1&keepalives_idle=30&gssencmode=disable&tcp_user_timeout=1000&channel_binding=prefer"
	c.exits(1, "Kerberos", "init", "--db", strings.Replace(u.String(), "gssencmode=disable", "gssencmode=require", 1))
	c.satchel("init", "--db", u.String())
	c.exec("CREATE TABLE t (id serial PRIMARY KEY)")
	contains(t, c.satchel("layer", "add", "--all"), "added t")
}

// postgres18 is a database, without PostGIS, on a server of version 18 or later.
func postgres18(t testing.TB, _ string) database {
	db := pgtest.Newest(t)
	return pgDatabase{db, db.URL()}
}

func TestConstraintsThatCentralDoesNotEnforceKeepNoRowOut(t *testing.T) {
	const sql = `CREATE TABLE owner (id int PRIMARY KEY); CREATE TABLE t (id serial PRIMARY KEY, name text, owner int, age int);
		INSERT INTO t VALUES (1, NULL, 7, 900); SELECT setval('t_id_seq', 1);
		ALTER TABLE t ADD CONSTRAINT named NOT NULL name NOT VALID, ADD FOREIGN KEY (owner) REFERENCES owner NOT ENFORCED,
			ADD CHECK (age < 500) NOT ENFORCED`
	for name, b := range map[string]engine{"same version": postgres18, "usual version": postGIS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postgres18, b, sql)
			n.expect("SELECT name, owner, age FROM t", "∅|7|900")
			n.a.exec("INSERT INTO t (name, age) VALUES ('a', 901)")
			n.b.exec("INSERT INTO t (name, age) VALUES ('b', 902)")
			n.c.satchel("config", "allow-edits", "true")
			n.c.exec("INSERT INTO t (name, owner, age) VALUES ('c', 8, 903)")
			n.rest(0)
			n.expect("SELECT name, owner FROM t ORDER BY age", "∅|7", "a|∅", "b|∅", "c|8")
		})
	}
}

func TestAKeyWithoutOverlapsSyncs(t *testing.T) {
	for name, b := range map[string]engine{"same version": postgres18, "usual version": postGIS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postgres18, b, `CREATE TABLE lease (plot int4range, during daterange, tenant text,
				PRIMARY KEY (plot, during WITHOUT OVERLAPS)); INSERT INTO lease VALUES ('[1,2)', '[2024-01-01,2025-01-01)', 'old')`)
			n.a.exec("INSERT INTO lease (plot, during, tenant) VALUES ('[1,2)', '[2025-01-01,2026-01-01)', 'next')")
			n.b.exec("UPDATE lease SET tenant = 'first'; INSERT INTO lease VALUES ('[1,2)', '[2025-06-01,2027-01-01)', 'overlapping')")
			n.rest(1)
			n.expect("SELECT tenant FROM lease ORDER BY 1", "first", "next")
		})
	}
}

func TestATransactionTimeoutDoesNotEndAnExchange(t *testing.T) {
	t.Parallel()
	// The view takes longer to read than the server lets a transaction last.
	n := centralOnly(t, postgres18, func(db database) {
		must(t, db.Exec("CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(0.4)"))
	}, node.LayerOptions{Mode: "publish"})
	n.c.exec("ALTER DATABASE " + n.c.query("SELECT current_database()")[0] + " SET transaction_timeout = '300ms'")
	n.c.refuses("TABLE slow", "timeout")
	a := n.newSite(geoPackage)
	a.enter(n.inviteFor("a", node.UnitOptions{}), "")
	n.c.satchel("sync", n.stick)
	a.satchel("sync", n.stick)
	a.expect("SELECT id FROM slow", "1")
}
