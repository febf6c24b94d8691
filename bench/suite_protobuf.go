package main

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/karrow-go/karrow/bench/eventpb"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromproto"
)

var protobufSuite = suite{name: "protobuf", about: "Protobuf to Arrow, one core", run: runProtobuf, brokerless: true}

func encodeProtobuf(e *plainEvent) ([]byte, error) {
	return proto.Marshal(&eventpb.Event{
		Id: e.ID, At: timestamppb.New(time.UnixMicro(e.At)), Kind: e.Kind,
		User:    &eventpb.User{Id: e.User.ID, Name: e.User.Name, Country: e.User.Country},
		Session: e.Session, Url: e.URL, Amount: e.Amount, Quantity: e.Quantity, Paid: e.Paid, Tags: e.Tags,
	})
}

func newProtobufDecoder() (converter.Decoder, error) {
	return fromproto.New(new(eventpb.Event).ProtoReflect().Descriptor(), fromproto.Options{Micros: true})
}

func runProtobuf(ctx context.Context, l *lab) error {
	c, err := newPlainCorpus(l, "Protobuf", encodeProtobuf)
	if err != nil {
		return err
	}
	decoder, err := newProtobufDecoder()
	if err != nil {
		return err
	}
	vt := generatedRacer("vtprotobuf", c, (*eventpb.Event).UnmarshalVTUnsafe)
	generated := generatedRacer("generated code", c, func(e *eventpb.Event, payload []byte) error {
		return proto.UnmarshalOptions{Merge: true}.Unmarshal(payload, e)
	})
	dynamic := dynamicRacer(c)
	return l.printRace(ctx, c, append(karrowRacers(c, decoder), vt, generated, dynamic),
		leads{vt.name: 1.5, generated.name: 3, dynamic.name: 10})
}

// generatedRacer merges each record into one emptied message, which keeps its
// nested messages and its list.
func generatedRacer(name string, c *corpus, merge func(*eventpb.Event, []byte) error) racer {
	e, at, user := new(eventpb.Event), new(timestamppb.Timestamp), new(eventpb.User)
	return builderRacer(name, c, func(b *eventBuilders, payload []byte) error {
		at.Seconds, at.Nanos = 0, 0
		user.Id, user.Name, user.Country = 0, "", ""
		e.Id, e.At, e.Kind, e.User, e.Session, e.Url = 0, at, "", user, "", ""
		e.Amount, e.Quantity, e.Paid, e.Tags = 0, 0, false, e.Tags[:0]
		err := merge(e, payload)
		b.appendRequired(e.Id, micros(at.Seconds, int64(at.Nanos)), e.Tags)
		b.kind.Append(e.Kind)
		b.userID.UnsafeAppend(user.Id)
		b.name.Append(user.Name)
		b.country.Append(user.Country)
		b.session.Append(e.Session)
		b.url.Append(e.Url)
		b.amount.UnsafeAppend(e.Amount)
		b.quantity.UnsafeAppend(e.Quantity)
		b.paid.UnsafeAppend(e.Paid)
		return err
	})
}

func micros(seconds, nanos int64) int64 { return seconds*1e6 + nanos/1e3 }

// dynamicRacer reuses one message, and looks up the fields' descriptors once.
func dynamicRacer(c *corpus) racer {
	descriptor := new(eventpb.Event).ProtoReflect().Descriptor()
	field := descriptor.Fields().ByName
	id, at, kind, user, session := field("id"), field("at"), field("kind"), field("user"), field("session")
	url, amount, quantity, paid, tags := field("url"), field("amount"), field("quantity"), field("paid"), field("tags")
	inside := func(outer protoreflect.FieldDescriptor, name protoreflect.Name) protoreflect.FieldDescriptor {
		return outer.Message().Fields().ByName(name)
	}
	seconds, nanos := inside(at, "seconds"), inside(at, "nanos")
	userID, name, country := inside(user, "id"), inside(user, "name"), inside(user, "country")

	m := dynamicpb.NewMessage(descriptor)
	atMessage, userMessage, tagList := m.Mutable(at).Message(), m.Mutable(user).Message(), m.Mutable(tags).List()
	scalars := []struct {
		of     protoreflect.Message
		fields []protoreflect.FieldDescriptor
	}{
		{m, []protoreflect.FieldDescriptor{id, kind, session, url, amount, quantity, paid}},
		{atMessage, []protoreflect.FieldDescriptor{seconds, nanos}},
		{userMessage, []protoreflect.FieldDescriptor{userID, name, country}},
	}
	var e plainEvent
	return builderRacer("dynamicpb", c, func(b *eventBuilders, payload []byte) error {
		for _, s := range scalars {
			for _, f := range s.fields {
				s.of.Clear(f)
			}
		}
		tagList.Truncate(0)
		err := proto.UnmarshalOptions{Merge: true, AllowPartial: true}.Unmarshal(payload, m)
		e.ID, e.At, e.Kind = m.Get(id).Int(), micros(atMessage.Get(seconds).Int(), atMessage.Get(nanos).Int()), m.Get(kind).String()
		e.User.ID, e.User.Name, e.User.Country = userMessage.Get(userID).Int(), userMessage.Get(name).String(), userMessage.Get(country).String()
		e.Session, e.URL, e.Amount = m.Get(session).String(), m.Get(url).String(), m.Get(amount).Float()
		e.Quantity, e.Paid, e.Tags = int32(m.Get(quantity).Int()), m.Get(paid).Bool(), e.Tags[:0]
		for i := range tagList.Len() {
			e.Tags = append(e.Tags, tagList.Get(i).String())
		}
		b.appendPlain(&e)
		return err
	})
}
