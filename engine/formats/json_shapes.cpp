#include "engine/formats/json_shapes.h"

#include <algorithm>
#include <memory>
#include <unordered_set>

#include "engine/formats/json_converter.h"
#include "engine/formats/json_scalar.h"

namespace etl {
namespace {

constexpr size_t kMostShapeBytes = size_t{1} << 20;
constexpr int kMostStepsFromPlace = 16;
constexpr int kDeepestShape = 32;

JsonShapes::Slot SlotOf(const JsonTarget* target) {
  using Slot = JsonShapes::Slot;
  if (target == nullptr) return Slot::kIgnored;
  const Type& type = target->builder->type();
  if (target->copies_strings) return Slot::kString;
  if (type.IsInteger()) return Slot::kInteger;
  if (type.id() == TypeId::kDouble) return Slot::kDouble;
  return type.IsNested() || type.IsJson() ? Slot::kOnlyNull : Slot::kParsed;
}

}  // namespace

/// Walks one record. A method that returns false has met what cannot be predicted; the steps before that stay.
class JsonShapes::Learner {
 public:
  Learner(JsonShapes& shapes, std::string_view record)
      : shapes_(shapes),
        at_(std::to_address(record.begin())),
        end_(at_ + record.size()),
        step_begin_(at_),
        from_(&shapes.places_.front()) {}

  void Run() {
    if (Peek() != '{' || !Object(*from_, &shapes_.row_)) return;
    at_ = end_;
    AddStep(nullptr);
  }

 private:
  /// The target is null if the value goes into no column.
  bool Value(Place& place, JsonTarget* target) {
    if (target != nullptr && target->TakesNothing()) {
      AddNull(*target);
      target = nullptr;
    }
    const char first = Peek();
    if (first != '{' && first != '[') return Scalar(place, target);
    if (++depth_ > kDeepestShape || !(first == '{' ? Object(place, target) : Array(place, target))) return false;
    --depth_;
    return true;
  }

  void AddNull(const JsonTarget& target) {
    if (!target.builder->discarded()) actions_.push_back({Action::Kind::kNull, target.builder});
  }

  bool Scalar(Place& place, const JsonTarget* target) {
    place.slot = SlotOf(target);
    place.builder = target != nullptr ? target->builder : nullptr;
    if (!AddStep(&place)) return false;
    from_ = &place;
    step_begin_ = at_ = scalar_.Scan(at_);
    return at_ != nullptr;
  }

  bool Array(const Place& place, JsonTarget* target) {
    if (target != nullptr && target->type != TypeId::kArray) return false;
    Place& element = Successor(place, "[");
    for (++at_; NextItem(']');) {
      if (!Value(element, target != nullptr ? &target->children.front() : nullptr)) return false;
    }
    if (target != nullptr) actions_.push_back({Action::Kind::kEndList, target->builder});
    return true;
  }

  bool Object(const Place& place, JsonTarget* target) {
    if (target == nullptr) return Members(place, [&](Place& member) { return Value(member, nullptr); });
    if (target->type == TypeId::kRow) return Row(place, *target);
    return target->type == TypeId::kMap && target->children[0].type == TypeId::kString && Map(place, *target);
  }

  bool Row(const Place& place, JsonTarget& row) {
    std::vector<bool> seen(row.children.size());
    const auto field_value = [&](Place& member) {
      const size_t field = row.finder.Find(scalar_.text());
      if (field == FieldFinder::kNoField) return Value(member, nullptr);
      if (seen[field]) return false;
      seen[field] = true;
      return Value(member, &row.children[field]);
    };
    if (!Members(place, field_value)) return false;
    for (size_t field = 0; field < seen.size(); ++field) {
      if (!seen[field]) AddNull(row.children[field]);
    }
    actions_.push_back({Action::Kind::kEndRow, row.builder});
    return true;
  }

  bool Map(const Place& place, JsonTarget& map) {
    std::unordered_set<std::string_view> seen;
    const auto entry_value = [&](Place& entry) {
      entry.key.name = scalar_.text();
      if (!seen.insert(entry.key.name).second) return false;
      actions_.push_back({Action::Kind::kKey, map.children[0].builder, &entry.key});
      return Value(entry, &map.children[1]);
    };
    if (!Members(place, entry_value)) return false;
    actions_.push_back({Action::Kind::kEndList, map.builder});
    return true;
  }

  /// Calls `value` after each colon, with the key in `scalar_`.
  template <class OnValue>
  bool Members(const Place& object, OnValue value) {
    Place* member = &Successor(object, "{");
    for (++at_; NextItem('}');) {
      const char* const key = at_;
      at_ = scalar_.Scan(key);
      if (at_ == nullptr || shapes_.bytes_ > kMostShapeBytes) return false;
      member = &Successor(*member, {key, at_});
      Peek();
      ++at_;
      if (!value(*member)) return false;
    }
    return true;
  }

  /// Goes to the next item of an array or object, or else past its closing bracket.
  bool NextItem(char closing) {
    if (Peek() == ',') ++at_;
    if (Peek() != closing) return true;
    ++at_;
    return false;
  }

  char Peek() {
    while (IsJsonSpace(*at_)) ++at_;
    return *at_;
  }

  Place& Successor(const Place& place, std::string_view token) {
    const auto [entry, is_new] = shapes_.successors_.try_emplace({&place, std::string(token)});
    if (is_new) {
      entry->second = &shapes_.places_.emplace_back();
      shapes_.bytes_ += sizeof(Place) + sizeof *entry + 2 * token.size();
    }
    return *entry->second;
  }

  /// Ends a step here, unless it is known.
  bool AddStep(const Place* to) {
    const std::string_view bytes(step_begin_, at_);
    std::vector<Action> actions = std::exchange(actions_, {});
    Step** link = &from_->first;
    for (int tried = 1; *link != nullptr; link = &(*link)->other, ++tried) {
      if ((*link)->bytes == bytes) return true;
      if (tried == kMostStepsFromPlace) return false;
    }
    shapes_.bytes_ += sizeof(Step) + bytes.size() + actions.size() * sizeof(Action);
    *link = &shapes_.steps_.emplace_back(Step{.head = LoadBytes<ByteBlock>(step_begin_),
                                              .head_mask = (1U << std::min(bytes.size(), kBlockBytes)) - 1,
                                              .bytes = std::string(bytes),
                                              .actions = std::move(actions),
                                              .to = to});
    return shapes_.bytes_ <= kMostShapeBytes;
  }

  JsonShapes& shapes_;
  const char* at_;
  const char* end_;
  const char* step_begin_;
  Place* from_;
  std::vector<Action> actions_;  // Of the bytes from step_begin_ on.
  JsonScalar scalar_;
  int depth_ = 0;
};

void JsonShapes::Learn(std::string_view record) {
  if (bytes_ > kMostShapeBytes) {
    places_.assign(1, Place());
    steps_.clear();
    successors_.clear();
    bytes_ = 0;
  }
  Learner(*this, record).Run();
}

}  // namespace etl
