package ledger

// Format is the version of the state's layout.
const Format = 1
