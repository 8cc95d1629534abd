package gpkg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// These functions look at SQLite files that are published, and that no store has open.

// Survey is what a SQLite file holds.
type Survey struct {
	// Node says that it is a node's database, or a copy of one.
	Node bool
	// OnlyTiles says that it holds raster tiles, and no features or other rows.
	OnlyTiles bool
	// Tiles names a GeoPackage's tables of tiles.
	Tiles []string
}

// MentionsNode reports whether the bytes of a SQLite file have the name of a node's state. It is for a file that cannot
// be opened, as in an archive.
func MentionsNode(r io.Reader) bool {
	window := make([]byte, len(stateTable)+1<<20)
	for {
		n, err := io.ReadFull(r, window[len(stateTable):])
		if found := bytes.Contains(window[:len(stateTable)+n], []byte(stateTable)); found || err != nil {
			return found
		}
		copy(window, window[len(window)-len(stateTable):])
	}
}

// HasLog reports whether a write-ahead log or a journal lies beside a file, as while a program has it open.
func HasLog(path string) bool {
	return slices.ContainsFunc([]string{"-wal", "-journal"}, func(suffix string) bool {
		info, err := os.Stat(path + suffix)
		return err == nil && (info.Size() > 0 || suffix == "-wal")
	})
}

// uri names a file for reading. Without a log it is taken as it is, so that SQLite makes no file beside it.
func uri(path string) string {
	abs, _ := filepath.Abs(path) // without a working folder nothing can be opened either
	u := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: "mode=ro"}
	if !HasLog(path) {
		u.RawQuery += "&immutable=1"
	}
	return u.String()
}

func withFile(ctx context.Context, name string, fn func(*lite.Conn) error) error {
	c, err := sqlite3.OpenContext(ctx, name)
	if err != nil {
		return err
	}
	conn := lite.Wrap(c)
	conn.SetInterrupt(ctx)
	err = conn.BusyTimeout(lockWait)
	if err == nil {
		err = fn(conn)
	}
	return errors.Join(err, conn.Close())
}

func firstColumn(conn *lite.Conn, sql string) (texts []string, err error) {
	rows, err := conn.All(sql)
	for _, row := range rows {
		texts = append(texts, row[0].Data)
	}
	return texts, err
}

// Look surveys a SQLite file.
func Look(ctx context.Context, path string) (s Survey, err error) {
	err = withFile(ctx, uri(path), func(conn *lite.Conn) error {
		tables, err := firstColumn(conn, "SELECT lower(name) FROM sqlite_schema WHERE type IN ('table', 'view')")
		s.Node = slices.Contains(tables, stateTable)
		switch {
		case err != nil:
			return err
		case slices.Contains(tables, "gpkg_contents"):
			s.Tiles, err = firstColumn(conn, "SELECT table_name FROM gpkg_contents WHERE data_type IN ('tiles', '2d-gridded-coverage')")
			s.OnlyTiles = !slices.ContainsFunc(tables, func(name string) bool {
				isTiles := slices.ContainsFunc(s.Tiles, func(t string) bool { return strings.EqualFold(t, name) })
				return !isTiles && !strings.HasPrefix(name, "gpkg_") && !strings.HasPrefix(name, "sqlite_")
			})
		case slices.Contains(tables, "tiles") && slices.Contains(tables, "metadata"):
			var format wire.Value
			format, err = conn.One("SELECT lower(value) FROM metadata WHERE name = 'format'")
			s.OnlyTiles = format.Data != "pbf"
		}
		return err
	})
	return s, err
}

// Snapshot copies a SQLite file, with what its write-ahead log holds. Pages keep their places.
func Snapshot(ctx context.Context, path, to string) error {
	return withFile(ctx, uri(path), func(conn *lite.Conn) error { return conn.Backup("main", to) })
}

// Settle folds in and removes the log that a program has left beside a file, unless a program still has the file open.
func Settle(ctx context.Context, path string) {
	abs, _ := filepath.Abs(path) // without a working folder nothing can be opened either
	_ = withFile(ctx, abs, func(conn *lite.Conn) error { return conn.Run("SELECT count(*) FROM sqlite_schema") })
}

// TilesStamp returns a text that changes when GDAL changes a table of tiles.
func TilesStamp(ctx context.Context, path, table string) (stamp string, err error) {
	err = withFile(ctx, uri(path), func(conn *lite.Conn) error {
		v, err := conn.One("SELECT concat_ws(' ', last_change, (SELECT max(_rowid_) FROM "+ident(table)+
			")) FROM gpkg_contents WHERE table_name = ?", text(table))
		stamp = v.Data
		return err
	})
	return stamp, err
}

// ExtractTiles makes a GeoPackage at to that holds one table of tiles, and nothing else of the file at path.
func ExtractTiles(ctx context.Context, path, table, to string) error {
	// Each of these tables is copied, if it is there, with the rows that meet its condition.
	copies := [][2]string{
		{"gpkg_spatial_ref_sys", "?1 IS NOT NULL"},
		{"gpkg_contents", "table_name = ?1"},
		{"gpkg_tile_matrix_set", "table_name = ?1"},
		{"gpkg_tile_matrix", "table_name = ?1"},
		{"gpkg_extensions", "table_name = ?1 OR table_name GLOB 'gpkg_2d_*' OR table_name = 'gpkg_spatial_ref_sys'"},
		{"gpkg_2d_gridded_coverage_ancillary", "tile_matrix_set_name = ?1"},
		{"gpkg_2d_gridded_tile_ancillary", "tpudt_name = ?1"},
		{table, "?1 IS NOT NULL"},
	}
	return withFile(ctx, to, func(conn *lite.Conn) error {
		err := conn.Exec("PRAGMA foreign_keys = false; PRAGMA journal_mode = off; PRAGMA synchronous = off; " +
			"PRAGMA application_id = 0x47504B47; PRAGMA user_version = 10200")
		if err := errors.Join(err, conn.Run("ATTACH ? AS source", text(uri(path))), conn.Exec("BEGIN")); err != nil {
			return err
		}
		for _, c := range copies {
			create, err := conn.One("SELECT sql FROM source.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", text(c[0]))
			if err == nil && create.Data != "" {
				insert := fmt.Sprintf("INSERT INTO main.%s SELECT * FROM source.%[1]s WHERE %s", ident(c[0]), c[1])
				err = errors.Join(conn.Run(create.Data), conn.Run(insert, text(table)))
			}
			if err != nil {
				return err
			}
		}
		return conn.Exec("COMMIT")
	})
}
