package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var (
	confluentHeader = http.Header{"Accept": {"application/vnd.schemaregistry.v1+json"}}
	// contextPrefix is how a subject names its context, as in :.prod:orders-value.
	contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)
)

type confluentAnswer struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	Subject    string `json:"subject"`
	References []struct {
		Name    string `json:"name"`
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	RuleSet struct {
		DomainRules   []rule `json:"domainRules"`
		EncodingRules []rule `json:"encodingRules"`
	} `json:"ruleSet"`
}

type rule struct {
	Type     string   `json:"type"`
	Tags     []string `json:"tags"`
	Disabled bool     `json:"disabled"`
}

// confluentSchema names the subject, as Confluent's clients do, so that the registry looks in the context
// that has it. Other registries, and access rules, refuse a subject that the schema is not under.
func confluentSchema(ctx context.Context, id key) question {
	return func(to address) (source, error) {
		if id.isGUID() {
			return askConfluent(ctx, to, "/schemas/guids/"+id.guidText(), "")
		}
		path := fmt.Sprint("/schemas/ids/", id.number)
		if id.subject != "" {
			found, err := askConfluent(ctx, to, path+"?subject="+url.QueryEscape(id.subject), "")
			if status := statusOf(err); status != http.StatusNotFound && status != http.StatusForbidden {
				return found, err
			}
		}
		return askConfluent(ctx, to, path, "")
	}
}

// askConfluent takes the context of the schema that refers to this one, if that is known.
func askConfluent(ctx context.Context, to address, path, within string) (source, error) {
	var got confluentAnswer
	if err := to.sendForJSON(ctx, request{path: path, header: confluentHeader}, &got); err != nil {
		return source{}, err
	}
	found := source{text: got.Schema, format: strings.ToUpper(cmp.Or(got.SchemaType, formatAvro)), encrypted: got.encrypted()}
	within = cmp.Or(contextPrefix.FindString(got.Subject), within)
	for _, r := range got.References {
		subject, version := r.Subject, strconv.Itoa(r.Version)
		if !contextPrefix.MatchString(subject) {
			subject = within + subject
		}
		// Records outlive the deletion of their schema's subjects.
		path := "/subjects/" + url.PathEscape(subject) + "/versions/" + version + "?deleted=true"
		found.links = append(found.links, link{
			name: r.Name, what: fmt.Sprintf("version %d of %q", r.Version, subject), version: r.Version,
			follow: func(to address) (source, error) {
				return askConfluent(ctx, to, path, contextPrefix.FindString(subject))
			},
		})
	}
	return found, nil
}

func (a *confluentAnswer) encrypted() string {
	var parts []string
	for _, r := range slices.Concat(a.RuleSet.DomainRules, a.RuleSet.EncodingRules) {
		switch {
		case r.Disabled, !strings.HasPrefix(r.Type, "ENCRYPT"):
		case len(r.Tags) > 0:
			parts = append(parts, fmt.Sprintf("the fields tagged %s (%s)", strings.Join(r.Tags, " or "), r.Type))
		default:
			parts = append(parts, fmt.Sprintf("its values (%s)", r.Type))
		}
	}
	return strings.Join(parts, " and ")
}

// findConfluent is [router.find] for Confluent's framing.
func (r *router) findConfluent(ctx context.Context, row int, record []byte) (w *writer, payload []byte, err error) {
	framed, inHeader := r.headers.find(row, r.names.confluent)
	if !inHeader {
		framed = record
	}
	id, rest, err := readID(framed)
	if err != nil {
		return nil, nil, r.blame(row, inHeader, err)
	}
	found, err := r.route(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	w = found.only
	if w == nil {
		if inHeader && len(rest) == 0 {
			w, err = found.writerAt(nil, byIndexes)
		} else {
			w, rest, err = found.writerAfterIndexes(rest)
		}
		if err != nil {
			return nil, nil, r.blame(row, inHeader, err)
		}
	}
	if !inHeader {
		return w, rest, nil
	}
	if len(rest) > 0 {
		return nil, nil, r.blame(row, true, fmt.Errorf("%d bytes follow the schema ID", len(rest)))
	}
	return w, record, nil
}

// blame says that an error is in the header, if the schema ID was there.
func (r *router) blame(row int, inHeader bool, err error) error {
	if inHeader {
		return fmt.Errorf("header %s: %w", r.names.confluent, err)
	}
	if _, _, isApicurios := r.apicurioHeader(row); isApicurios {
		return discreet.New("the schema's ID is in a header of Apicurio's, which --registry-kind apicurio reads")
	}
	return err
}

func byIndexes(file *protobuf.File, indexes []byte) (protoreflect.MessageDescriptor, error) {
	return file.MessageAt(indexes)
}

func (r *route) writerAfterIndexes(framed []byte) (w *writer, payload []byte, err error) {
	indexes, payload, err := protobuf.SplitIndexes(framed)
	if err == nil {
		w, err = r.writerAt(indexes, byIndexes)
	}
	if err == nil {
		return w, payload, nil
	}
	if _, _, isNamed := cutMessageName(framed); isNamed {
		err = discreet.New("a message's name is in the place of its indexes, as in Apicurio's framing, which --registry-kind apicurio reads")
	}
	return nil, nil, err
}
