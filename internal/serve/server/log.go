package server

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
)

// Logger writes to out, and as JSON to a file a day in the node's folder, since
// Task Scheduler keeps no output.
func Logger(dir string, out io.Writer, json bool) *slog.Logger {
	var shown slog.Handler = slog.NewTextHandler(out, nil)
	if json {
		shown = slog.NewJSONHandler(out, nil)
	}
	return slog.New(slog.NewMultiHandler(shown, slog.NewJSONHandler(daily(filepath.Join(dir, nodedir.LogDir)), nil)))
}

// daily opens its file for each line, so that the janitor, or a person, may remove any.
type daily string

func (d daily) Write(line []byte) (int, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return 0, err
	}
	f, err := os.OpenFile(filepath.Join(string(d), time.Now().Format(time.DateOnly)+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(line)
	return n, errors.Join(err, f.Close())
}
