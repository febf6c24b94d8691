package jsoninfer

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
)

// A checker passes the records that fit what a tree of shapes has seen already, and
// counts them as inference would. Shapes only ever take more, so a checker that is
// out of date is still right, until members are pooled.
type checker struct {
	route *jsonscan.Route
	// sites has an entry for each place of the route.
	sites []site
}

type site struct {
	shape *shape
	// member is nil for the root and for an array's elements.
	member *member
	// Where the field is not known, walks report all but the values of the bulk kind.
	bulk     kinds
	reported int64
}

func newChecker(root *shape) *checker {
	c := &checker{route: jsonscan.NewRoute()}
	c.sites = make([]site, c.route.Len())
	rule := c.describe(jsonscan.Top, site{shape: root})
	// Inference counts the other kinds of record apart, and notes an object that is refused.
	rule.Takes &= jsonscan.Object | jsonscan.Array
	if !root.takes(arrow.STRUCT) {
		rule.Takes &^= jsonscan.Object
	}
	c.route.SetRule(jsonscan.Top, rule)
	return c
}

// add describes a place that is new, unless the route is full.
func (c *checker) add(place jsonscan.Place, at site, lastPosition int) jsonscan.Place {
	if place != jsonscan.Nowhere {
		c.sites = append(c.sites, site{})
		rule := c.describe(place, at)
		rule.LastPosition = int32(min(lastPosition, math.MaxInt32))
		c.route.SetRule(place, rule)
	}
	return place
}

// describe adds the places inside a shape, and returns the rule for its own.
func (c *checker) describe(place jsonscan.Place, at site) jsonscan.Rule {
	s := at.shape
	rule := jsonscan.Rule{Takes: s.seenKinds(), Digits: s.usualDigits()}
	if s.known == nil && s.kinds&numberKind != 0 || s.known != nil && s.mayOutgrow() {
		rule.Reports = jsonscan.Unusual
	}
	if s.known == nil && place != jsonscan.Top {
		at.bulk, _ = s.commonest()
		rule.Reports |= rule.Takes &^ scanKinds[at.bulk]
	}
	c.sites[place] = at
	if !s.takes(arrow.LIST) {
		rule.Element = jsonscan.Anywhere
	} else if s.element != nil {
		rule.Element = c.add(c.route.Add(), site{shape: s.element}, 0)
	}
	isComplete := true
	for name, m := range s.members {
		lastPosition := m.position
		if m.known != nil && !s.isNew(m) { // it has its column already
			lastPosition = math.MaxInt32
		}
		member := c.add(c.route.AddMember(place, name), site{shape: &m.shape, member: m}, lastPosition)
		isComplete = isComplete && member != jsonscan.Nowhere
	}
	if !s.takes(arrow.STRUCT) {
		rule.Other = jsonscan.Anywhere
	} else if s.pooled != nil && isComplete && s.needs.All() {
		rule.Other = c.add(c.route.Add(), site{shape: &s.pooled.shape, member: s.pooled}, math.MaxInt32)
	}
	return rule
}

var scanKinds = map[kinds]jsonscan.Kinds{
	boolKind: jsonscan.Bool, numberKind: jsonscan.Integer | jsonscan.Fraction, textKind: jsonscan.Text,
	arrayKind: jsonscan.Array, objectKind: jsonscan.Object,
}

// seenKinds are those that would add nothing to the shape's own.
func (s *shape) seenKinds() jsonscan.Kinds {
	seen := jsonscan.Null
	include := func(kinds jsonscan.Kinds, condition bool) {
		if condition {
			seen |= kinds
		}
	}
	include(jsonscan.Bool|jsonscan.Integer|jsonscan.Fraction|jsonscan.Text, s.known != nil)
	include(jsonscan.Bool, s.kinds&boolKind != 0)
	include(jsonscan.Integer, s.kinds&numberKind != 0)
	include(jsonscan.Fraction, s.numbers.notInteger)
	include(jsonscan.Text, s.kinds&textKind != 0)
	include(jsonscan.Object, s.kinds&objectKind != 0 || !s.takes(arrow.STRUCT))
	include(jsonscan.Array, s.kinds&arrayKind != 0 || !s.takes(arrow.LIST))
	return seen
}

// passes reports whether it has taken note of a record. If not, it has changed nothing.
func (c *checker) passes(record []byte) bool {
	tokens, ok := c.route.Count(record)
	for _, token := range tokens {
		at := &c.sites[token.Place]
		if token.Kind == jsonscan.Null {
			at.reported++
			continue
		}
		kind := kindOf(record[token.Start])
		if kind == numberKind && token.Kind&jsonscan.Unusual != 0 {
			at.shape.observeNumber(record[token.Start:token.End])
			c.route.SetDigits(token.Place, at.shape.usualDigits())
		}
		if at.bulk != 0 && kind != at.bulk {
			at.reported++
			at.shape.note(kind, 1)
		}
	}
	return ok
}

// settle moves the route's counts into the shapes.
func (c *checker) settle() {
	for place := jsonscan.Top; int(place) < len(c.sites); place++ {
		values, objects := c.route.TakeCounts(place)
		at := &c.sites[place]
		if at.bulk != 0 {
			at.shape.note(at.bulk, values-at.reported)
		}
		at.reported = 0
		if at.shape.takes(arrow.STRUCT) {
			at.shape.objects += objects
		}
		if at.member != nil {
			at.member.count += values
		} else if place == jsonscan.Top {
			at.shape.arrays += values - objects
		}
	}
}
