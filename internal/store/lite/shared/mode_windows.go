package shared

// shareLike has nothing to do here, since a new file takes its folder's permissions.
func shareLike(string, ...string) {}
