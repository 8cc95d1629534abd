package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// barDelay is how long work goes on before it gets a bar.
const barDelay = 500 * time.Millisecond

// bar shows progress, on a terminal only.
type bar struct {
	out   io.Writer
	since time.Time
	// step names the work that is under way. done of its total units are finished.
	step        string
	done, total int64
	shown       *progressbar.ProgressBar
}

func newBar(stderr io.Writer) *bar {
	b := &bar{since: time.Now()}
	if isTerminal(stderr) {
		b.out = stderr
	}
	return b
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (b *bar) Start(step string, total int64) {
	b.clear()
	b.step = escapeControls(step)
	b.done = 0
	b.total = total
	b.Add(0)
}

func (b *bar) Add(done int64) {
	b.done += done
	if b.out == nil || b.step == "" || time.Since(b.since) < barDelay {
		return
	}
	if b.shown == nil {
		total := b.total
		if total == 0 {
			total = -1 // a spinner
		}
		b.shown = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(b.out),
			progressbar.OptionSetDescription(b.step),
			progressbar.OptionSetWidth(30),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish(),
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	_ = b.shown.Set64(b.done) // progress is not worth failing for
}

func (b *bar) clear() {
	if b.shown != nil {
		_ = b.shown.Clear()
	}
	b.shown = nil
	b.step = ""
}
