package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"
)

// supervisionVersion rises when a program that runs satchel, such as the plugin, can count on more of it.
const supervisionVersion = 1

// event is a line of standard error under --supervised.
type event struct {
	// Kind is "progress", "warning" or "error".
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Brief is Text without its advice for a terminal.
	Brief string `json:"brief,omitempty"`
	// Needs names what the supervisor can ask a person for, and then try again.
	Needs string `json:"needs,omitempty"`
	Done  int64  `json:"done,omitempty"`
	Total int64  `json:"total,omitempty"`
}

var errNoPassphrase = errors.New("a passphrase is needed; set SATCHEL_PASSPHRASE, or give it on standard input")

func (e event) writeTo(w io.Writer) {
	_ = json.NewEncoder(w).Encode(e) // a supervisor that has gone closes standard input too
}

// supervise returns a context that ends when standard input does. On Windows, a program with no console cannot be sent an
// interrupt.
func supervise(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return ctx
}

// progressEvents reports progress as events, a few times a second.
type progressEvents struct {
	out  io.Writer
	now  event
	last time.Time
}

func (p *progressEvents) Start(step string, total int64) {
	p.now = event{Kind: "progress", Text: step, Total: total}
	p.Add(0)
}

func (p *progressEvents) Add(done int64) {
	p.now.Done += done
	if p.now.Kind != "" && time.Since(p.last) > 100*time.Millisecond {
		p.last = time.Now()
		p.now.writeTo(p.out)
	}
}
