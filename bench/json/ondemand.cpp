// Decodes JSON lines into Arrow's buffers with simdjson's On Demand API. peers.py loads it as a library.
#include <simdjson.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using simdjson::ondemand::field;
using simdjson::ondemand::object;
using simdjson::ondemand::value;

// In the order of KINDS in peers.py.
enum Kind { kInt64, kInt32, kDouble, kBool, kString, kTimestamp, kList, kStruct };

// A Buffer keeps its memory from batch to batch, and does not clear it.
struct Buffer {
  std::vector<char> room = std::vector<char>(64);
  size_t size = 0;

  char *extend(size_t by) {
    if (size + by > room.size()) room.resize(2 * (size + by));
    size += by;
    return room.data() + size - by;
  }
  template <class T>
  void add(T item) {
    std::memcpy(extend(sizeof item), &item, sizeof item);
  }
};

int64_t digits(std::string_view text, size_t at, size_t count) {
  int64_t number = 0;
  bool bad = false;
  for (size_t i = at; i < at + count; i++) {
    bad |= unsigned(text[i] - '0') > 9;
    number = number * 10 + (text[i] - '0');
  }
  if (bad) throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
  return number;
}

// Knows only the layout that the benchmark writes: 2006-01-02T15:04:05.000000Z.
int64_t microseconds(std::string_view text) {
  if (text.size() != 27) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
  int64_t year = digits(text, 0, 4), month = digits(text, 5, 2);
  if (month < 3) year--, month += 12;
  int64_t days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 3) + 2) / 5 + digits(text, 8, 2) - 719469;
  int64_t seconds = ((days * 24 + digits(text, 11, 2)) * 60 + digits(text, 14, 2)) * 60 + digits(text, 17, 2);
  return seconds * 1000000 + digits(text, 20, 6);
}

struct Column {
  Kind kind;
  std::string name;
  std::vector<std::unique_ptr<Column>> children;
  std::unordered_map<std::string_view, size_t> byName;
  // A byte stands for each bit of Arrow's. valid is only written up to the last null.
  Buffer valid, values, text;
  size_t rows = 0;

  Column &operator[](size_t i) { return *children[i]; }

  void clear() {
    rows = valid.size = values.size = text.size = 0;
    if (kind == kString || kind == kList) values.add<int32_t>(0);
    for (auto &child : children) child->clear();
  }

  void padTo(size_t length) {
    if (rows == length) return;
    size_t missing = length - rows, unwritten = rows - valid.size;
    std::memset(valid.extend(unwritten), 1, unwritten);
    std::memset(valid.extend(missing), 0, missing);
    if (kind == kString || kind == kList) {
      int32_t end = kind == kString ? text.size : children[0]->rows;
      std::fill_n(reinterpret_cast<int32_t *>(values.extend(4 * missing)), missing, end);
    } else if (kind != kStruct) {
      values.extend(missing * (kind == kBool ? 1 : kind == kInt32 ? 4 : 8));
    }
    rows = length;
  }

  void finish() {
    for (auto &child : children) {
      if (kind == kStruct) child->padTo(rows);
      child->finish();
    }
  }

  template <Kind known>
  simdjson_inline void read(value v) {
    if constexpr (known == kInt64) values.add<int64_t>(v.get_int64());
    if constexpr (known == kInt32) values.add<int32_t>(int64_t(v.get_int64()));
    if constexpr (known == kDouble) values.add<double>(v.get_double());
    if constexpr (known == kBool) values.add<bool>(v.get_bool());
    if constexpr (known == kTimestamp) values.add(microseconds(v.get_string()));
    if constexpr (known == kString) {
      std::string_view s = v.get_string();
      std::memcpy(text.extend(s.size()), s.data(), s.size());
      values.add<int32_t>(text.size);
    }
    if constexpr (known == kList) {  // all lists are of strings
      for (value element : v.get_array()) children[0]->read<kString>(element);
      values.add<int32_t>(children[0]->rows);
    }
    rows++;
  }

  // readStruct serves any type. It expects the fields in order, and otherwise looks them up.
  void readStruct(object members) {
    size_t next = 0;
    for (field member : members) {
      if (next == children.size() || !member.key().unsafe_is_equal(children[next]->name)) {
        const char *key = member.key().raw();
        next = byName.at(std::string_view(key, std::strchr(key, '"') - key));
      }
      Column &child = *children[next++];
      child.padTo(rows);
      switch (child.kind) {
        case kInt64: child.read<kInt64>(member.value()); break;
        case kInt32: child.read<kInt32>(member.value()); break;
        case kDouble: child.read<kDouble>(member.value()); break;
        case kBool: child.read<kBool>(member.value()); break;
        case kString: child.read<kString>(member.value()); break;
        case kTimestamp: child.read<kTimestamp>(member.value()); break;
        case kList: child.read<kList>(member.value()); break;
        case kStruct: child.readStruct(member.value().get_object()); break;
      }
    }
    rows++;
  }
};

// The literal includes the closing quote, so that the comparison is of a constant size.
template <size_t size>
simdjson_inline bool is(field &member, const char (&literal)[size]) {
  return std::memcmp(member.key().raw(), literal, size - 1) == 0;
}

simdjson_inline void readUser(Column &user, object members) {
  for (field member : members) {
    if (is(member, "id\"")) user[0].read<kInt64>(member.value());
    else if (is(member, "name\"")) user[1].read<kString>(member.value());
    else if (is(member, "country\"")) user[2].read<kString>(member.value());
  }
  user.rows++;
}

// readEvent is written for the benchmark's events, as simdjson's users would write it.
simdjson_inline void readEvent(Column &event, object members) {
  for (field member : members) {
    if (is(member, "id\"")) event[0].read<kInt64>(member.value());
    else if (is(member, "at\"")) event[1].read<kTimestamp>(member.value());
    else if (is(member, "kind\"")) event[2].read<kString>(member.value());
    else if (is(member, "user\"")) readUser(event[3], member.value().get_object());
    else if (is(member, "session\"")) event[4].read<kString>(member.value());
    else if (is(member, "url\"")) event[5].read<kString>(member.value());
    else if (is(member, "amount\"")) event[6].read<kDouble>(member.value());
    else if (is(member, "quantity\"")) event[7].read<kInt32>(member.value());
    else if (is(member, "paid\"")) event[8].read<kBool>(member.value());
    else if (is(member, "tags\"")) event[9].read<kList>(member.value());
  }
  event.rows++;
}

// This window was faster than the default of 1 MB, and than a document for each record.
constexpr size_t kWindow = 64 << 10;

simdjson::ondemand::parser parser;

}  // namespace

extern "C" {

// Columns last as long as the process. The root has no parent.
void *add_column(void *parent, int kind, const char *name) {
  auto *column = new Column{Kind(kind), name};
  if (auto *owner = static_cast<Column *>(parent)) {
    owner->byName[column->name] = owner->children.size();
    owner->children.emplace_back(column);
  }
  return column;
}

// decode needs SIMDJSON_PADDING bytes after the lines. It returns their number, or -1.
long decode(void *root, const char *lines, size_t size, bool areEvents) {
  Column &column = *static_cast<Column *>(root);
  column.clear();
  try {
    simdjson::ondemand::document_stream records = parser.iterate_many(lines, size, kWindow);
    for (auto record : records) {
      if (areEvents) readEvent(column, record.get_object());
      else column.readStruct(record.get_object());
    }
  } catch (const std::exception &error) {
    std::fprintf(stderr, "simdjson: %s\n", error.what());
    return -1;
  }
  column.finish();
  return column.rows;
}

// buffer gives a column's validity (0), values or offsets (1), or text (2).
const char *buffer(void *of, int index, size_t *size) {
  Column &column = *static_cast<Column *>(of);
  Buffer &chosen = index == 0 ? column.valid : index == 1 ? column.values : column.text;
  *size = chosen.size;
  return chosen.room.data();
}
}
