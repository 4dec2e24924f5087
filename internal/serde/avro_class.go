package serde

// AvroClass returns the Java class that an Avro snapshot's records are read into, or "" if it names none.
func AvroClass(s *Snapshot) string {
	var p Parser
	p.Reset(s.Raw)
	p.UTF()
	switch p.I32() {
	case 2:
		return p.UTF()
	case 3:
		return p.flinkString()
	}
	return ""
}
