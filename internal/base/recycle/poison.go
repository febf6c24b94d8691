//go:build assert

package recycle

// poison overwrites a freed buffer, so that tests notice whoever still uses it.
func poison(buffer []byte) {
	buffer[0] = 0xDB
	for done := 1; done < len(buffer); done *= 2 {
		copy(buffer[done:], buffer[:done])
	}
}
