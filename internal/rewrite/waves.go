package rewrite

import "github.com/stateinspect/stateinspect/keygroup"

// A job in one process shuffles in waves, each of which is assembled before the next is partitioned. So the same small
// spill serves again and again, and stays in the page cache. A wave is some small operators, or a band of a large one.

// waveBytes is about how much a wave reads.
func (j *Job) waveBytes() int64 { return max(j.Memory/2, 1) }

// reserve starts another wave unless the current one has room.
func (j *Job) reserve(bytes int64) {
	if j.reserved > 0 && j.reserved+bytes > j.waveBytes() {
		j.nextWave()
	}
	j.reserved += bytes
}

func (j *Job) nextWave() { j.wave, j.reserved = j.wave+1, 0 }

// band is the key groups whose number, modulo period, lies in a range. A group is the hash modulo the number of groups.
// So if period divides both the old number and the new, no key leaves its band.
type band struct {
	period     int
	remainders keygroup.Range
}

// bands cuts the key groups of an operator with so many bytes. One band holds them all if no finer cut is possible, or worth it.
func (op *operator) bands(bytes int64) []band {
	// A subtask's file has its groups band by band, so a restore seeks once for each stripe. Few, long stripes keep that cheap.
	const mostBands, stripesPerWave = 16, 32
	old, now, j := op.Stored.MaxParallelism, op.MaxParallelism, op.job
	period := gcd(old, now)
	least := j.waveBytes() * int64(max(1, max(old, now)/period/stripesPerWave))
	count := int(min((bytes+least-1)/least, mostBands, int64(period)))
	// Each stripe begins and ends within some subtask, whose file stays open between two bands.
	if open := min(op.Parallelism, 2*now/period); count <= 1 || op.sorts() || j.Shards > 0 || open > j.mostOpenFiles() {
		return []band{{max(old, now), keygroup.Range{Last: max(old, now) - 1}}}
	}
	bands := make([]band, count)
	for i := range bands {
		bands[i] = band{period, keygroup.RangeOf(i, count, period)}
	}
	return bands
}

func (j *Job) mostOpenFiles() int {
	const mostLocal = 128
	if !j.writesLocally() {
		return j.workers // Each upload holds a part in memory.
	}
	return mostLocal
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// stripes returns the band's runs of key groups within a range.
func (b band) stripes(groups keygroup.Range) (stripes []keygroup.Range) {
	for start := groups.First - groups.First%b.period; start <= groups.Last; start += b.period {
		if stripe := groups.Intersect(keygroup.Range{First: start + b.remainders.First, Last: start + b.remainders.Last}); stripe.Len() > 0 {
			stripes = append(stripes, stripe)
		}
	}
	return stripes
}

func (b band) pieces(handles []*handle) (pieces []piece) {
	for _, h := range handles {
		for _, stripe := range b.stripes(h.Groups) {
			pieces = append(pieces, piece{h, stripe})
		}
	}
	return pieces
}

// countGroups returns how many of a range's groups lie in the bands.
func countGroups(groups keygroup.Range, bands ...band) (n int) {
	for _, b := range bands {
		for _, stripe := range b.stripes(groups) {
			n += stripe.Len()
		}
	}
	return n
}
