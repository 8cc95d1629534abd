package postgis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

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
		const fill = "INSERT INTO satchel_sync.state SELECT 'b' || int4send(i), 'v' FROM generate_series(1, 20000) i"
		if err := session.script(fill); err != nil {
			return err
		}
		if _, err := x.Scan([]store.Span{{From: "b", To: "c"}}); err != nil {
			return err
		}
		var read int
		const query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'state'"
		found, err := session.scanRow(query, nil, &read)
		if !found || read > 2*store.BatchRows {
			t.Errorf("the server read %d rows (statistics found: %t)", read, found)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestDoStartsAgainOnlyAfterContention(t *testing.T) {
	s, err := Open(pgtest.Plain(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	install := store.Access{Level: store.Write, Install: true}
	var waits []time.Duration
	err = s.Do(t.Context(), install, func(x store.Tx) error {
		waits = append(waits, x.(*tx).nextWait)
		if len(waits) < 3 {
			return x.(*tx).script("DO 'BEGIN RAISE deadlock_detected; END'")
		}
		return store.ErrExists
	})
	if !errors.Is(err, store.ErrExists) {
		t.Errorf("got error %v, want that of the last try", err)
	}
	if want := []time.Duration{20 * time.Millisecond, 40 * time.Millisecond, 80 * time.Millisecond}; !slices.Equal(waits, want) {
		t.Errorf("the tries would wait %v for a second layer, want %v", waits, want)
	}
}
