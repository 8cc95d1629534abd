package replica

// NoticeOwnRestore follows the proof that this node's database is an older one.
func (db *DB) NoticeOwnRestore() {
	db.NoticeRestore(db.Meta.Node.ID)
	db.Peers.AskAll()
	if db.IsCentral() {
		db.Meta.CentralRestored(db.Now)
		db.Blocks.SkipLostNumbers()
	}
}

// NoticeLostPosition follows, at central, a bundle from a position that it has
// lost. first says that its unit had given no sign of that restore before.
func (db *DB) NoticeLostPosition(first bool) {
	if db.NoticeRestore(0) || first {
		db.NoticeOwnRestore()
	}
}
