package stages

import (
	"context"

	"github.com/karrow-go/karrow/converter"
)

// Portable is a [converter.Survey] that several processes can share the work of.
type Portable interface {
	// Findings gives what has been observed, unless some of that cannot travel.
	Findings(context.Context) (data []byte, ok bool)
	// Absorb has the effect of observing the records that a survey with the same settings has.
	Absorb(ctx context.Context, data []byte) error
}

// PortableOf finds the survey in a decoder of the options that [Survey] reads with. It is nil unless that is portable.
func PortableOf(observing converter.Decoder) Portable {
	var survey converter.Survey
	switch o := observing.(type) {
	case nil:
		return noSurvey{}
	case typeObserver:
		return PortableOf(o.observing)
	case headerObserver:
		survey = o.survey
	case observer:
		survey = o.survey
	}
	if chosen, ok := survey.(chosenSurvey); ok {
		survey = chosen.Survey
	}
	portable, _ := survey.(Portable)
	return portable
}

// noSurvey stands for a column that has nothing to learn.
type noSurvey struct{}

func (noSurvey) Findings(context.Context) ([]byte, bool) { return nil, true }

func (noSurvey) Absorb(context.Context, []byte) error { return nil }
