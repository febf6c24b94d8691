package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/karrow-go/karrow/internal/base/textfile"
	"github.com/karrow-go/karrow/offsetrange"
)

// sparkFiles reads the files in the checkpoint directory of a Spark query.
type sparkFiles struct{ fs.FS }

const (
	// sparkNoOffset is logged for a source that has had no data yet.
	sparkNoOffset = "-"

	newestSparkOffsetLog      = 2
	newestSparkInitialOffsets = 1
)

func sparkDamage(file, format string, args ...any) error {
	return fmt.Errorf("%w: Spark's %s %s", ErrCheckpointDamaged, file, fmt.Sprintf(format, args...))
}

func sparkOffsetsFile(batch int64) string   { return "offsets/" + strconv.FormatInt(batch, 10) }
func sparkInitialFile(source string) string { return "sources/" + source + "/0" }

// batches lists the IDs in a log, in order. Other names are checksums and drafts.
func (f sparkFiles) batches(log string) (ids []int64, err error) {
	entries, err := fs.ReadDir(f, log)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 62); err == nil {
			ids = append(ids, int64(id))
		}
	}
	slices.Sort(ids)
	return ids, err
}

// text allows for what an editor adds, as people do repair these files by hand.
func (f sparkFiles) text(file string) (string, error) {
	data, err := fs.ReadFile(f, file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", sparkDamage(file, "is missing")
	}
	return strings.TrimSpace(textfile.Decode(data)), err
}

// cutSparkVersion takes the first line, such as "v1", off a file's text.
func cutSparkVersion(file, text string, newest int) (version int, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	digits, marked := strings.CutPrefix(strings.TrimSpace(line), "v")
	version, err = strconv.Atoi(digits)
	switch {
	case !marked || err != nil || version < 1:
		return 0, "", sparkDamage(file, "starts with %.20q, not with a version such as v1", line)
	case version > newest:
		return 0, "", fmt.Errorf("%w: Spark's %s has format v%d, and formats up to v%d are known", ErrCheckpointTooNew, file, version, newest)
	}
	return version, rest, nil
}

// ends gives each source's end of a batch, as JSON or [sparkNoOffset].
func (f sparkFiles) ends(batch int64) (map[string]string, error) {
	file := sparkOffsetsFile(batch)
	text, err := f.text(file)
	if err != nil {
		return nil, err
	}
	version, text, err := cutSparkVersion(file, text, newestSparkOffsetLog)
	if err != nil {
		return nil, err
	}
	ends := map[string]string{}
	for i, line := range strings.Split(text, "\n")[1:] { // the first has the batch's watermark and settings
		source := strconv.Itoa(i)
		if version > 1 {
			source, line, _ = strings.Cut(line, ":")
		}
		source, line = strings.TrimSpace(source), strings.TrimSpace(line)
		isValid := line == sparkNoOffset || json.Valid([]byte(line))
		if _, twice := ends[source]; twice || !isValid {
			return nil, sparkDamage(file, "has no valid offsets on line %d", i+3)
		}
		ends[source] = line
	}
	if len(ends) == 0 {
		return nil, sparkDamage(file, "ends before its offsets")
	}
	return ends, nil
}

// initial gives the positions that a Kafka source resolved its starting options to.
func (f sparkFiles) initial(source string) (offsetrange.Positions, error) {
	file := sparkInitialFile(source)
	text, err := f.text(file)
	if err != nil {
		return nil, err
	}
	// Spark 2.1.0 wrote a zero byte and no version. Later ones kept the byte.
	text = strings.TrimPrefix(text, "\x00")
	if strings.HasPrefix(text, "v") {
		if _, text, err = cutSparkVersion(file, text, newestSparkInitialOffsets); err != nil {
			return nil, err
		}
	}
	return parseSparkPositions(file, text)
}

func parseSparkPositions(file, text string) (offsetrange.Positions, error) {
	var topics map[string]map[int32]*int64
	if json.Unmarshal([]byte(text), &topics) != nil || topics == nil {
		return nil, sparkDamage(file, "has %.60q, not the offsets of a Kafka source", text)
	}
	positions := offsetrange.Positions{}
	for topic, partitions := range topics {
		if len(partitions) == 0 || offsetrange.ValidateTopic(topic) != nil {
			return nil, sparkDamage(file, "has no valid offsets for topic %.60q", topic)
		}
		for partition, offset := range partitions {
			tp := offsetrange.TopicPartition{Topic: topic, Partition: partition}
			if partition < 0 || offset == nil || *offset < 0 {
				return nil, sparkDamage(file, "has no valid offset for %v", tp)
			}
			positions[tp] = offsetrange.Position{Offset: *offset}
		}
	}
	return positions, nil
}
