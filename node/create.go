package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/tables"
)

// InitOptions are the choices for a new central.
type InitOptions struct {
	// AllowEdits leaves central's layers open to direct edits.
	AllowEdits bool
}

// Init starts a network: it makes central in dir, for a database that exists.
func Init(ctx context.Context, dir, database string, opts InitOptions) (*Node, error) {
	keys, err := nodedir.NewNetwork()
	if err != nil {
		return nil, err
	}
	d, err := nodedir.Create(ctx, dir, database, keys, func(db *replica.DB) error {
		db.Meta.SetAllowEdits(opts.AllowEdits)
		db.Meta.KeepAll()
		return nil
	})
	return (*Node)(d), err
}

// JoinOptions are the choices for a new unit.
type JoinOptions struct {
	// Existing says what becomes of tables that hold rows before their layers
	// arrive: "adopt" keeps the rows that equal central's and parks the others as
	// conflicts, and "replace" saves them and takes central's. If it is empty,
	// Join refuses such tables.
	Existing string
	// Passphrase is called if the invite is encrypted.
	Passphrase func() (string, error)
}

// Join makes a unit in dir from an invite file, and its GeoPackage if there is
// none. The layers arrive with central's first bundle.
func Join(ctx context.Context, dir, inviteFile, database string, opts JoinOptions) (*Node, error) {
	if opts.Existing != "" && opts.Existing != tables.AdoptRows && opts.Existing != tables.ReplaceRows {
		return nil, fmt.Errorf("%q is nothing to do with existing rows; use adopt or replace", opts.Existing)
	}
	invite, err := nodedir.ReadInvite(inviteFile, opts.Passphrase)
	if err != nil {
		return nil, err
	}
	if time.Now().After(invite.Expires) {
		return nil, fmt.Errorf("the invite %s expired on %s; check this machine's clock, "+
			"or ask for another, which `satchel unit reinvite %s` writes",
			inviteFile, invite.Expires.Local().Format("2006-01-02 15:04"), invite.Keys.Chain.Owner().Name)
	}
	keys, err := invite.Keys.Successor()
	if err != nil {
		return nil, err
	}
	d, err := nodedir.Create(ctx, dir, database, keys, func(db *replica.DB) error {
		db.Peers.Add(invite.Central, invite.Recipient)
		db.Meta.Joined(keys.Chain.Admin(), opts.Existing)
		if opts.Existing != "" {
			return nil
		}
		return checkEmpty(db, invite.Tables)
	})
	return (*Node)(d), err
}

func checkEmpty(db *replica.DB, tables []nodedir.InviteTable) error {
	var occupied []string
	for _, t := range tables {
		at, err := db.Tables.Catalog().Locate(t.Definition())
		if err != nil {
			return err
		}
		if at.Occupied {
			occupied = append(occupied, at.Name)
		}
	}
	if occupied == nil {
		return nil
	}
	return fmt.Errorf("the database already has rows in %s; "+
		"give --existing adopt to keep those that equal central's and park the others as conflicts, "+
		"or --existing replace to save them and take central's", strings.Join(occupied, ", "))
}
