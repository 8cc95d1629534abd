package postgis

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/internal/testkit/storetest"
)

func TestConformance(t *testing.T) { conform(t, false) }

func TestConformanceBehindPooler(t *testing.T) { conform(t, true) }

func conform(t *testing.T, pooled bool) {
	pgtest.Need(t)
	storetest.Run(t, func(t *testing.T) storetest.Database {
		db := pgtest.New(t)
		url := db.URL()
		if pooled {
			url = db.Pooled(t)
		}
		editor, err := pgconn.Connect(t.Context(), db.URL()+"&lock_timeout=500ms")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = editor.Close(context.Background()) })
		edit := func(sql string) error { return editor.Exec(t.Context(), sql).Close() }
		return storetest.Database{
			Open: func() (store.Store, error) { return Open(url) },
			Edit: edit,
			DropTriggers: func(table string) error {
				return edit(fmt.Sprintf(`DO $$ DECLARE g pg_trigger; BEGIN
					FOR g IN SELECT * FROM pg_trigger WHERE tgrelid = %s::regclass AND NOT tgisinternal LOOP
						EXECUTE format('DROP TRIGGER %%I ON %%s', g.tgname, g.tgrelid::regclass);
					END LOOP; END $$`, quote(table)))
			},
		}
	})
}

func TestAScanReadsOneBatchOfAStateWithNoStatistics(t *testing.T) {
	pgtest.Need(t)
	s, err := Open(pgtest.New(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	err = s.Do(t.Context(), store.Access{Level: store.Write, Install: true}, func(x store.Tx) error {
		session := x.(*tx)
		if err := session.script("INSERT INTO satchel_sync.state SELECT 'b' || int4send(i), 'v' FROM generate_series(1, 20000) i"); err != nil {
			return err
		}
		if _, err := x.Scan([]store.Span{{From: "b", To: "c"}}); err != nil {
			return err
		}
		read, err := session.all("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'state'")
		if err == nil && read[0].int(0) > 2*store.BatchRows {
			t.Errorf("the server read %s rows", read[0].text(0))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
