package savepoint

// A Run is neighbouring rows, such as the elements of one list. Rows whose runs are equal have the same
// state, subtask, key group, key and namespace, so a program need decode those only once. No row has the zero Run.
type Run struct {
	scan              *Row
	number            uint64
	state             *State
	subtask, keyGroup int32 // Four words compare without a call.
}

// Run returns the run that the row belongs to.
func (r *Row) Run() Run {
	return Run{r, r.entry.Run, r.State, int32(r.Subtask), int32(r.KeyGroup)}
}
