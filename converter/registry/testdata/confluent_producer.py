"""Writes keys and values with Confluent's serializers.

usage: confluent_producer.py BROKERS REGISTRY AVRO_TOPIC PROTOBUF_TOPIC JSON_TOPIC

Each topic gets one record with its schema IDs in prefixes, and the same record
with them in headers.
"""

import datetime
import decimal
import json
import sys
from collections.abc import Callable
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (  # type: ignore[import-untyped]
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)
from google.protobuf.message import Message  # type: ignore[import-untyped]

MOMENT = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.UTC)

AVRO = """{"type": "record", "name": "shop.Order", "fields": [
  {"name": "id", "type": "long"},
  {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
  {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
  {"name": "either", "type": ["null", "long", "string"]},
  {"name": "counts", "type": {"type": "map", "values": "int"}}]}"""

JSON_SCHEMA = {
    "title": "Order",
    "type": "object",
    "properties": {"id": {"type": "integer"}, "tags": {"type": "array", "items": {"type": "string"}}},
}

MONEY_PROTO = """name: "shop/money.proto" package: "shop" syntax: "proto3"
message_type { name: "Money" field { name: "cents" number: 1 type: TYPE_SINT64 } }"""

ORDER_PROTO = """name: "shop/order.proto" package: "shop" syntax: "proto3"
dependency: ["shop/money.proto", "google/protobuf/timestamp.proto"]
message_type { name: "First" field { name: "wrong" number: 1 type: TYPE_INT64 } }
message_type { name: "Outer" nested_type { name: "Order"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "price" number: 3 type: TYPE_MESSAGE type_name: ".shop.Money" } } }"""


def protobuf_order() -> Message:
    pool = descriptor_pool.Default()
    for text in MONEY_PROTO, ORDER_PROTO:
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Outer.Order"))
    return order(id=2**53 + 1, at=timestamp_pb2.Timestamp(seconds=int(MOMENT.timestamp())), price={"cents": -150})


def main() -> None:
    brokers, url, *topics = sys.argv[1:]
    registry = SchemaRegistryClient({"url": url})
    producer = Producer({"bootstrap.servers": brokers})
    order = protobuf_order()
    formats: list[tuple[Callable[[dict[str, Any]], Any], Any]] = [
        (
            lambda conf: AvroSerializer(registry, AVRO, conf=conf),
            {"id": 2**53 + 1, "at": MOMENT, "price": decimal.Decimal("-1.50"), "either": "é", "counts": {"a": 1}},
        ),
        (lambda conf: ProtobufSerializer(type(order), registry, conf=conf), order),
        (
            lambda conf: JSONSerializer(json.dumps(JSON_SCHEMA), registry, conf=conf),
            {"id": 2**53 + 1, "tags": ["é"], "undeclared": True},
        ),
    ]
    for topic, (serializer, value) in zip(topics, formats, strict=True):
        for place in prefix_schema_id_serializer, header_schema_id_serializer:
            conf = {"schema.id.serializer": place}
            headers: list[Any] = []
            keys: Any = AvroSerializer(registry, '"string"', conf=conf)
            producer.produce(
                topic,
                key=keys("k", SerializationContext(topic, MessageField.KEY, headers)),
                value=serializer(conf)(value, SerializationContext(topic, MessageField.VALUE, headers)),
                headers=headers,
            )
    if producer.flush(15):
        sys.exit("some records were not delivered")


if __name__ == "__main__":
    main()
