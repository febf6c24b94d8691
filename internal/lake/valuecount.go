package lake

import "strings"

// maxValueFolders is the most folders that the values of fields may open at once. Time
// passes, so a commit helps with its folders; these would only fill again.
const maxValueFolders = maxOpenFiles / 2

// valueCount notices a field that has too many values to choose folders.
type valueCount struct {
	together map[string]bool
	byKey    map[string]map[string]bool
}

func (c *valueCount) add(f Folder) error {
	if c.together == nil {
		c.together, c.byKey = map[string]bool{}, map[string]map[string]bool{}
	}
	var names []string
	var widest string
	for _, level := range f.Values {
		if c.byKey[level.Key] == nil {
			c.byKey[level.Key] = map[string]bool{}
		}
		c.byKey[level.Key][level.Value] = true
		names = append(names, level.Value)
		if len(c.byKey[level.Key]) > len(c.byKey[widest]) {
			widest = level.Key
		}
	}
	c.together[strings.Join(names, "/")] = true
	if len(c.together) > maxValueFolders {
		return keyErrorf("too many folders: %s has had %d values since the last commit, and at most %d folders of values can be open",
			widest, len(c.byKey[widest]), maxValueFolders)
	}
	return nil
}
