package export

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"
)

// The names in a destination. Readers skip what starts with an underscore, and
// for those that go by a glob, nothing under _karrow ends in .parquet.
const (
	logFolder        = "_karrow/log/"
	stagingFolder    = "_karrow/staging/"
	copiedFolder     = "_karrow/copied/"
	publishedFolder  = "_karrow/published/"
	deadLetterFolder = "_karrow/rejected/"
	probeName        = "_karrow/probe"
	manifestName     = "_karrow/manifest.json"
	successName      = "_SUCCESS"

	dataEnding       = ".parquet"
	deadLetterEnding = ".jsonl"
	stagedEnding     = ".staged"
)

func randomID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

func commitName(number int64) string { return fmt.Sprintf("%s%020d.json", logFolder, number) }

func markerName(folder string, number int64) string { return fmt.Sprintf("%s%020d", folder, number) }

func isMarker(name string) bool {
	return strings.HasPrefix(name, copiedFolder) || strings.HasPrefix(name, publishedFolder)
}

func stagedName(writer string, serial int) string {
	return fmt.Sprintf("%s%s-%d%s", stagingFolder, writer, serial, stagedEnding)
}

// writerOf gives the writer that may yet commit a file in the staging folder.
func writerOf(name string) (writer string, ok bool) {
	writer, _, _ = strings.Cut(strings.TrimPrefix(name, stagingFolder), "-")
	return writer, writer != "" && strings.HasSuffix(name, stagedEnding)
}

// finalName sorts in the order of writing. The token keeps the files of several
// destinations apart, should they be moved together.
func finalName(folder string, c commit, index int, ending string) string {
	return fmt.Sprintf("%spart-%010d-%05d-%s%s", folder, c.Number, index, c.Token[:8], ending)
}
