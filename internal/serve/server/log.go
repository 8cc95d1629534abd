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

// Logger returns a logger that writes to out, as text or as JSON. It also writes JSON to one file a day in the node's
// folder, since Windows' Task Scheduler keeps no output.
func Logger(dir string, out io.Writer, json bool) *slog.Logger {
	var shown slog.Handler = slog.NewTextHandler(out, nil)
	if json {
		shown = slog.NewJSONHandler(out, nil)
	}
	kept := slog.NewJSONHandler(dailyLog(filepath.Join(dir, nodedir.LogDir)), nil)
	return slog.New(slog.NewMultiHandler(shown, kept))
}

// dailyLog appends to today's file in the folder that it names. It opens the file anew for each line, so that any log
// may be removed while the server runs.
type dailyLog string

func (d dailyLog) Write(line []byte) (int, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return 0, err
	}
	path := filepath.Join(string(d), time.Now().Format(time.DateOnly)+".log")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(line)
	return n, errors.Join(err, f.Close())
}
