package reshape

// CatchUp returns origin with those runs of the change to present that have gained or lost one of some [ChangedEdges].
func CatchUp(origin, present string, at map[uint64]bool) string {
	return withRuns(origin, present, runsWithEdges(at))
}

// WithoutRuns returns present without the runs that [CatchUp] would take from it.
func WithoutRuns(origin, present string, at map[uint64]bool) string {
	return YieldRuns(origin, origin, present, runsWithEdges(at))
}

// WithShared returns origin with those runs of the change to present that a saved shape has as they are.
func WithShared(origin, saved, present string) string {
	mergeable := Yield(origin, saved, present, nil)
	return Yield(origin, origin, mergeable, NewChange(saved, Prevail(origin, saved, present)))
}
