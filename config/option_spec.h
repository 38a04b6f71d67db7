#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "config/job_error.h"
#include "config/node.h"
#include "config/options_doc.h"
#include "config/secret.h"

namespace etl {

/// One entry of a block that is handed on to a client library. The value may be a secret: never echo it.
struct Property {
  std::string key;
  std::string value;
  Location where;  ///< Of the key.
};

/// An object's scalars in order. Nested objects are flattened with dots, and lists are joined with commas.
using Properties = std::vector<Property>;

namespace option_internal {

struct Option;

/// All that the untyped core knows about a member's C++ type.
struct FieldOps {
  /// Stores `value` in the field. It is nullptr if the option is absent, and `block` is then the only place known.
  void (*read)(const Option& option, const Node* value, const Location& block, void* field);
  /// The field as an integer, if it holds a boolean, an integer or an enum.
  std::optional<int64_t> (*ordinal)(const void* field);
};

struct Option {
  OptionDoc doc;
  size_t offset = 0;  ///< Of the member within the options struct.
  FieldOps ops{};
  bool is_properties = false;
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  std::vector<int64_t> choice_values;                       ///< Parallel to doc.choices.
  std::optional<std::pair<size_t, int64_t>> required_when;  ///< Another member's offset, and its value.
};

void Read(const Option& option, const Node& node, bool& out);
void Read(const Option& option, const Node& node, int& out);
void Read(const Option& option, const Node& node, int64_t& out);
void Read(const Option& option, const Node& node, double& out);
void Read(const Option& option, const Node& node, std::string& out);
void Read(const Option& option, const Node& node, Secret& out);
void Read(const Option& option, const Node& node, std::vector<std::string>& out);
void Read(const Option& option, const Node& node, Properties& out);
void Read(const Option& option, const Node& node, Node& out);
int64_t ReadChoice(const Option& option, const Node& node);

/// Peels std::optional and Located off a member's type.
template <class T>
struct Field {
  using Value = T;
  static const Value* Get(const T& field) { return &field; }
  static void Set(const Option& option, const Node* node, const Location& /*block*/, T& field) {
    if (!node) return;
    if constexpr (std::is_enum_v<T>) {
      field = static_cast<T>(ReadChoice(option, *node));
    } else {
      Read(option, *node, field);
    }
  }
};

template <class T>
struct Field<std::optional<T>> {
  using Value = typename Field<T>::Value;
  static const Value* Get(const std::optional<T>& field) { return field ? Field<T>::Get(*field) : nullptr; }
  static void Set(const Option& option, const Node* node, const Location& block, std::optional<T>& field) {
    if (node) Field<T>::Set(option, node, block, field.emplace());
  }
};

template <class T>
struct Field<Located<T>> {
  using Value = typename Field<T>::Value;
  static const Value* Get(const Located<T>& field) { return Field<T>::Get(field.value); }
  static void Set(const Option& option, const Node* node, const Location& block, Located<T>& field) {
    field.where = node ? node->where() : block;
    Field<T>::Set(option, node, block, field.value);
  }
};

template <class T>
constexpr FieldOps kFieldOps{[](const Option& option, const Node* value, const Location& block, void* field) {
                               Field<T>::Set(option, value, block, *static_cast<T*>(field));
                             },
                             []([[maybe_unused]] const void* field) -> std::optional<int64_t> {
                               using Value = typename Field<T>::Value;
                               if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>) {
                                 if (const Value* value = Field<T>::Get(*static_cast<const T*>(field)))
                                   return static_cast<int64_t>(*value);
                               }
                               return std::nullopt;
                             }};

/// These note the option's type, and its default unless `initial` is nullptr.
void Declare(Option& option, const bool* initial);
void Declare(Option& option, const int* initial);
void Declare(Option& option, const int64_t* initial);
void Declare(Option& option, const double* initial);
void Declare(Option& option, const std::string* initial);
void Declare(Option& option, const Secret* initial);
void Declare(Option& option, const std::vector<std::string>* initial);
void Declare(Option& option, const Properties* initial);
void Declare(Option& option, const Node* initial);
void SetRange(Option& option, int64_t min, int64_t max);

/// Refines a refusal. Valid until the spec's next declaration.
class RefusalBuilder {
 public:
  explicit RefusalBuilder(ForeignOptionDoc& refusal) : refusal_(&refusal) {}
  /// Accepts this value, in any letter case, since it asks for what we do anyway. May be repeated. An empty value also
  /// stands for an empty list or object.
  RefusalBuilder& UnlessEqual(std::string_view value);

 private:
  ForeignOptionDoc* refusal_;
};

/// The part of OptionSpec that does not depend on the options struct. In the keys of Ignore, Warn and Refuse a
/// trailing `*` is a wildcard. Declared options outrank all three, and an exact key outranks a wildcard.
class SpecCore {
 public:
  /// An option of SeaTunnel's that is accepted in silence, since it cannot change the result.
  void Ignore(std::string_view key, std::string_view reason);
  /// An option of SeaTunnel's that cannot change the result, but whose lack of effect the user should hear of.
  void Warn(std::string_view key, std::string_view reason);
  /// An option of SeaTunnel's that we do not honour and that would change the result: an error.
  RefusalBuilder Refuse(std::string_view key, std::string_view reason);

  const std::string& name() const { return doc_.name; }

 protected:
  SpecCore(std::string_view name, std::string_view summary);
  Option& AddOption(std::string_view key, size_t offset, FieldOps ops, std::string_view doc);
  void ParseInto(const Node& block, Warnings& warnings, void* options) const;
  OptionsDoc DocWith(const void* defaults) const;

 private:
  OptionsDoc doc_;  // Its options are filled in only by DocWith.
  std::vector<Option> options_;
};

}  // namespace option_internal

/// Declares the options of a plugin once; parsing, validation and the reference pages all read the declaration.
///
/// A member of O is a bool, int, int64_t, double, std::string, Secret, enum, std::vector<std::string>, Properties or
/// Node, or one of these in a std::optional or a Located. Its initializer is the documented default. A null counts as
/// absent, and the Located of an absent option points at the block.
template <class O>
class OptionSpec : public option_internal::SpecCore {
 public:
  /// Refines the option that was just added. Valid until the spec's next declaration.
  template <class Value>
  class Builder {
   public:
    Builder(const OptionSpec& spec, option_internal::Option& option) : spec_(&spec), option_(&option) {}

    Builder& Required() {
      option_->doc.required = true;
      return *this;
    }
    /// `other` is another option of this spec: a boolean, an integer or an enum.
    template <class T, class Owner>
    Builder& RequiredWhen(T Owner::* other, typename option_internal::Field<T>::Value value) {
      option_->required_when = {spec_->OffsetOf(other), static_cast<int64_t>(value)};
      return *this;
    }
    Builder& Alias(std::string_view other_key) {
      option_->doc.aliases.emplace_back(other_key);
      return *this;
    }
    Builder& Example(std::string_view text) {
      option_->doc.example = text;
      return *this;
    }
    /// Both ends are included.
    Builder& Range(int64_t min, int64_t max)
      requires std::is_arithmetic_v<Value>
    {
      option_internal::SetRange(*option_, min, max);
      return *this;
    }
    /// The names are matched in any letter case.
    Builder& Choices(std::initializer_list<std::pair<std::string_view, Value>> choices)
      requires std::is_enum_v<Value>
    {
      for (const auto& choice : choices) {
        option_->doc.choices.emplace_back(choice.first);
        option_->choice_values.push_back(static_cast<int64_t>(choice.second));
      }
      return *this;
    }
    /// Choices that SeaTunnel has and we lack. They are refused by name.
    Builder& Unsupported(std::initializer_list<std::string_view> names)
      requires std::is_enum_v<Value>
    {
      for (std::string_view choice : names) option_->doc.unsupported_choices.emplace_back(choice);
      return *this;
    }

   private:
    const OptionSpec* spec_;
    option_internal::Option* option_;
  };

  OptionSpec(std::string_view name, std::string_view summary) : SpecCore(name, summary) {}

  /// `member` belongs to O or to a base of O.
  template <class T, class Owner>
  auto Add(std::string_view key, T Owner::* member, std::string_view doc) {
    using Traits = option_internal::Field<T>;
    option_internal::Option& option = AddOption(key, OffsetOf(member), option_internal::kFieldOps<T>, doc);
    if constexpr (std::is_enum_v<typename Traits::Value>) {
      option.doc.type = "choice";
    } else {
      option_internal::Declare(option, Traits::Get(defaults_.*member));
    }
    return Builder<typename Traits::Value>(*this, option);
  }

  /// Throws JobError for a missing, malformed or refused option, and warns of an unknown one. A null block is empty.
  O Parse(const Node& block, Warnings& warnings) const {
    O options{};
    ParseInto(block, warnings, &options);
    return options;
  }

  OptionsDoc Doc() const { return DocWith(&defaults_); }

 private:
  template <class T, class Owner>
  size_t OffsetOf(T Owner::* member) const {
    return reinterpret_cast<const char*>(&(defaults_.*member)) - reinterpret_cast<const char*>(&defaults_);
  }

  O defaults_{};
};

}  // namespace etl
