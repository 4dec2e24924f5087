package wire

// CopyShort copies [ShortText] bytes, spare capacity included. Copied whole, an array of that size costs a call.
func CopyShort(dst, src []byte) {
	to, from := (*[ShortText]byte)(dst[:ShortText]), (*[ShortText]byte)(src[:ShortText])
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}

// AppendShort is append for text that is mostly short, and has capacity to spare.
func AppendShort(dst, text []byte) []byte {
	if len(text) > ShortText || cap(text) < ShortText || cap(dst)-len(dst) < ShortText {
		return append(dst, text...)
	}
	CopyShort(dst[len(dst):], text)
	return dst[:len(dst)+len(text)]
}
