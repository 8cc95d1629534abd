// Package files keeps attachments in step with the rows that name them. It binds a cell to its file's
// content, puts files that arrive under their names, and queues them for the peers that lack them.
//
// The disk is the truth: files are written outside the transaction, and by people.
//
// A cell of an attachment column "cites" a file's name. It is "bound" once it holds the SHA-256 of the file's content
// too. A name is "touched" when its cells or its file change, and stays so until [Files.PlaceAll] has dealt with it.
// docs/attachments.md explains the rules.
package files

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Config says where a node's attachments are.
type Config struct {
	Place filedir.Place
	// LogPath is the path of the log of what was done to them.
	LogPath string
	// RescanAll has a seal check every file, however many there are.
	RescanAll bool
}

// Files is the attachments on this node's disk, within one transaction.
type Files struct {
	*ledger.Ledger
	Config
	state *state.State
	queue *Queue

	openDirs *filedir.Dirs
	log      *fileLog
	// turnedUp holds the contents that have appeared on the disk or in the inbox, until touchWaitingNames runs.
	turnedUp  []wire.Sum
	rescanned bool
}

// Open returns the attachments and their queue, for one transaction. The caller must call [Files.Close].
func Open(l *ledger.Ledger, s *state.State, config Config) (*Files, *Queue) {
	fl := &Files{Ledger: l, Config: config, state: s}
	fl.queue = &Queue{Ledger: l, state: s, files: fl}
	return fl, fl.queue
}

// Rescanned reports whether a seal has checked every file.
func (fl *Files) Rescanned() bool { return fl.rescanned }

// Checkpoint is [ledger.Ledger.Checkpoint] for the files.
func (fl *Files) Checkpoint() (rollBack func()) {
	rescanned := fl.rescanned
	return func() { fl.rescanned = rescanned }
}

// Close closes the folders and the log.
func (fl *Files) Close() error {
	if fl.openDirs != nil {
		fl.openDirs.Close()
	}
	if fl.log == nil {
		return nil
	}
	return fl.log.Close()
}
