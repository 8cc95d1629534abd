package acceptance

import (
	"strings"
	"testing"
	"time"
)

func threeLayers() setup {
	return setup{allowEdits: true,
		seed: "INSERT INTO a (n) VALUES (1), (2); INSERT INTO b (n) VALUES (1), (2); INSERT INTO kid (a) VALUES (1), (2)",
		tables: []table{
			{"a", "fid {serial}, n INTEGER", ""},
			{"b", "fid {serial}, n INTEGER", ""},
			{"kid", "fid {serial}, n INTEGER, a INTEGER REFERENCES a (fid) ON DELETE CASCADE", ""},
		}}
}

func TestAnImportPassesAnOpenTransactionInAnotherLayer(t *testing.T) {
	n := postgresNetwork(t, threeLayers())
	atCentral, atUnit := n.c.connect("satchel"), n.b.connect("satchel")
	n.c.exec("INSERT INTO b (n) VALUES (3)")
	n.b.exchange()
	atCentral.exec("BEGIN; UPDATE b SET n = 10 WHERE fid = 1")
	atUnit.exec("BEGIN; UPDATE b SET n = 20 WHERE fid = 2")
	n.a.exec("UPDATE a SET n = 5; INSERT INTO a (n) VALUES (6)")
	equal(t, "rows updated at central", n.a.push().Updated, 2)
	equal(t, "rows updated at b", n.b.pull().Updated, 2)
	atCentral.exec("COMMIT")
	atUnit.exec("COMMIT")
	n.converge()
	n.expect("SELECT n FROM b ORDER BY fid", "10", "20", "3")
	n.c.conflicts(0)
}

func TestAnImportLocksWhatItsCascadesAndTriggersReach(t *testing.T) {
	n := postgresNetwork(t, threeLayers())
	n.c.exec(`CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE b SET n = n + 100 WHERE fid = 1; RETURN NULL; END';
		CREATE TRIGGER tally AFTER UPDATE ON a FOR EACH ROW EXECUTE FUNCTION tally()`)
	for _, layer := range []string{"kid", "b"} {
		editor := n.c.connect("satchel")
		editor.exec("BEGIN; UPDATE " + layer + " SET n = 7 WHERE fid = 2")
		n.a.exec("UPDATE a SET n = n + 1 WHERE fid = 1")
		finish := n.c.startImport(n.a.send())
		n.c.awaitQueue(layer)
		editor.exec("COMMIT")
		finish()
	}
	n.converge()
	n.expect("SELECT n FROM b ORDER BY fid", "201", "7")
}

func TestAnImportThatNeedsAnEditorsParentRowGivesWay(t *testing.T) {
	n := postgresNetwork(t, threeLayers())
	editor := n.c.connect("satchel")
	editor.exec("BEGIN; SELECT FROM a WHERE fid = 1 FOR UPDATE")
	n.a.exec("INSERT INTO kid (a, n) VALUES (1, 5)")
	finish := n.c.startImport(n.a.send())
	n.c.awaitQueue("a")
	editor.exec("UPDATE kid SET n = 7 WHERE fid = 1; COMMIT")
	finish()
	n.converge()
	n.expect("SELECT n FROM kid WHERE a = 1 ORDER BY n", "5", "7")
}

func TestALongWaitNamesTheSessionAndLeavesTheQueue(t *testing.T) {
	n := postgresNetwork(t, threeLayers())
	slow := n.c.connect("satchel")
	slow.exec("SET application_name = 'lunch'; BEGIN; UPDATE a SET n = 10 WHERE fid = 1")
	n.a.exec("UPDATE a SET n = 20 WHERE fid = 2")
	n.a.satchel("export", n.stick)
	importing := n.c.start("import", n.stick)
	for !strings.Contains(importing.output(), "lunch") && !importing.over() {
		time.Sleep(20 * time.Millisecond)
	}
	contains(t, importing.output(), `"a" is locked by session`)
	// An editor that had to queue at all would fail.
	for range 20 {
		n.c.exec("BEGIN; LOCK a IN ROW EXCLUSIVE MODE NOWAIT; COMMIT")
		time.Sleep(50 * time.Millisecond)
	}
	slow.exec("COMMIT")
	<-importing.ended
	n.c.expect("SELECT n FROM a ORDER BY fid", "10", "20")
}
