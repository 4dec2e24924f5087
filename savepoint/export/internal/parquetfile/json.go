package parquetfile

import "bytes"

// JSON adds JSON text that escapes a surrogate only if it is a lone one. DuckDB refuses a whole
// file for such an escape in a JSON column, so that column is then declared a [String].
func (c *Column) JSON(repetition uint8, text []byte) {
	c.Bytes(repetition, text)
	c.plainText = c.plainText || escapesSurrogate(text)
}

func escapesSurrogate(text []byte) bool {
	for {
		_, escape, _ := bytes.Cut(text, []byte(`\`))
		if len(escape) < len("ud800") {
			return false
		}
		if escape[0] == 'u' && escape[1] == 'd' && escape[2] >= '8' {
			return true
		}
		text = escape[1:]
	}
}
