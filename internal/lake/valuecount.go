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

func (c *valueCount) add(shape *Shape, f folder) error {
	if c.together == nil {
		c.together, c.byKey = map[string]bool{}, map[string]map[string]bool{}
	}
	var names []string
	var widest string
	for i, key := range shape.keys {
		if key.IsKafkas || key.Unit != Whole {
			continue
		}
		if c.byKey[key.Text] == nil {
			c.byKey[key.Text] = map[string]bool{}
		}
		c.byKey[key.Text][f.names[i]] = true
		names = append(names, f.names[i])
		if len(c.byKey[key.Text]) > len(c.byKey[widest]) {
			widest = key.Text
		}
	}
	c.together[strings.Join(names, "/")] = true
	if len(c.together) > maxValueFolders {
		return keyErrorf("too many folders: %s has had %d values since the last commit, and at most %d folders of values can be open",
			widest, len(c.byKey[widest]), maxValueFolders)
	}
	return nil
}
