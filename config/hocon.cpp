// Turns HOCON's syntax tree into nodes: merges repeated keys, follows substitutions and joins concatenations.

#include "config/hocon.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <span>

#include "config/hocon_syntax.h"
#include "config/job_text.h"
#include "config/known_secrets.h"
#include "config/suggest.h"
#include "config/unresolved.h"

namespace etl {
namespace hocon {
namespace {

constexpr size_t kMaxSubstitutionDepth = 256;
constexpr size_t kMostSuggestedKeys = 64;
constexpr size_t kMaxLookupSteps = 20'000'000;

/// All that was assigned to one key, oldest first.
using Layers = std::vector<const Expression*>;

/// A value that is known at its top level only, so that an object's members can refer to each other.
struct Shallow {
  Node head;     // A scalar, a variable, or an empty list or object that gives the kind and the place.
  Layers parts;  // A list's items, or the objects to merge.
};

/// Absent for an optional substitution that has no value.
using MaybeShallow = std::optional<Shallow>;

bool HasSourceOrSink(const Expression& root) {
  return std::ranges::any_of(root.assignments,
                             [](const Assignment& top) { return top.key == "source" || top.key == "sink"; });
}

class Resolver {
 public:
  /// `variables` is null for a text that is not a whole job.
  Resolver(const Expression& root, const Variables* variables, Warnings& warnings, Mistakes& mistakes)
      : root_(root), variables_(variables), warnings_(warnings), mistakes_(mistakes) {}

  Node Resolve() { return Build(*Evaluate(root_), 0); }

 private:
  using Form = Expression::Form;

  struct Key {
    const Assignment* first;
    Layers layers;
  };

  /// A job without a source and a sink may have the sections of SeaTunnel 1.x. In others those names are free.
  bool IsPluginSection(std::string_view key) const {
    if (key == "source" || key == "transform" || key == "sink") return true;
    return (key == "input" || key == "filter" || key == "output") && !HasSourceOrSink(root_);
  }

  Node Build(const Shallow& value, size_t depth) {
    const Location& where = value.head.where();
    guard_.Count(where, 1 + value.head.items().size(), value.head.text().size());
    if (value.parts.empty()) return value.head;
    if (depth > kMaxJobDepth) {
      throw JobError(where, fmt::format("values are nested more than {} deep; does a substitution name the object or "
                                        "list that holds it?",
                                        kMaxJobDepth));
    }
    if (value.head.is_list()) {
      std::vector<Node> items;
      for (const Expression* item : value.parts) {
        if (const MaybeShallow shallow = Evaluate(*item)) items.push_back(Build(*shallow, depth + 1));
      }
      return Node::List(std::move(items), where);
    }
    std::vector<Node::Member> members;
    for (const auto& [first, layers] : KeysOf(value)) {
      guard_.Count(first->where, 0, first->key.size());
      const bool section = depth == 0 && variables_ && IsPluginSection(first->key);
      const MaybeShallow member = Merge(section ? LastSection(first->key, layers) : layers);
      if (!member) continue;
      Node node = section && member->head.is_object() ? BuildPlugins(first->key, *member) : Build(*member, depth + 1);
      members.push_back({first->key, first->where, std::move(node)});
    }
    return Node::Object(std::move(members), where);
  }

  std::vector<Key> KeysOf(const Shallow& object) {
    std::vector<Key> keys;
    std::map<std::string_view, size_t> indexes;
    for (const Expression* layer : object.parts) {
      CountSteps(layer->where, layer->assignments.size());
      for (const Assignment& assignment : layer->assignments) {
        const auto [index, is_new] = indexes.emplace(assignment.key, keys.size());
        if (is_new) keys.push_back({&assignment});
        keys[index->second].layers.push_back(&assignment.value);
      }
    }
    return keys;
  }

  /// To SeaTunnel a section is a list, so a second one replaces the first.
  Layers LastSection(std::string_view name, const Layers& layers) {
    const Expression* last = layers.back();
    if (layers.size() == 1 || last->form != Form::kObject) return layers;
    const Location& earlier = layers[layers.size() - 2]->where;
    if (earlier.file == last->where.file) {
      warnings_.Add(last->where, fmt::format("this {} section replaces the one on line {}; to run both, put their "
                                             "blocks in one section",
                                             name, earlier.line));
    }
    return {last};
  }

  Node BuildPlugins(std::string_view name, const Shallow& section) {
    std::vector<Node> plugins;
    for (const Expression* layer : section.parts) {
      for (const auto& [plugin, where, expression] : layer->assignments) {
        const MaybeShallow block = Evaluate(expression);
        if (!block) continue;
        RequireResolved(block->head);
        if (!block->head.is_object()) {
          mistakes_.Add(where, fmt::format("the {} section holds only plugin blocks, written Name {{ ... }}; an "
                                           "option goes inside its block",
                                           name));
          continue;
        }
        std::vector<Node::Member> members = Build(*block, 2).members();
        if (name == "filter") KeepQueriesApart(*block, members);
        std::erase_if(members, [](const Node::Member& member) { return member.key == "plugin_name"; });
        members.insert(members.begin(), {"plugin_name", where, Node::String(plugin, where)});
        plugins.push_back(Node::Object(std::move(members), where));
      }
    }
    return Node::List(std::move(plugins), section.head.where());
  }

  /// A filter's repeated `query` blocks run one after another, so they become a list.
  void KeepQueriesApart(const Shallow& filter, std::vector<Node::Member>& members) {
    const auto member = std::ranges::find(members, "query", &Node::Member::key);
    if (member == members.end() || !member->value.is_object()) return;
    std::vector<Node> queries;
    for (const auto& [first, layers] : KeysOf(filter)) {
      if (first->key != member->key) continue;
      for (const Expression* layer : layers) {
        if (const MaybeShallow query = Evaluate(*layer)) queries.push_back(Build(*query, 3));
      }
    }
    member->value = Node::List(std::move(queries), member->value.where());
  }

  /// Objects merge, and anything else hides what came before it, which is then never evaluated.
  MaybeShallow Merge(std::span<const Expression* const> layers) {
    MaybeShallow merged;
    for (; !layers.empty(); layers = layers.first(layers.size() - 1)) {
      if (layers.back()->form == Form::kAppend) return merged ? merged : Append(layers);
      MaybeShallow layer = Evaluate(*layers.back());
      if (!layer) continue;
      if (!layer->head.is_object()) return merged ? merged : layer;
      if (merged) {
        CountSteps(layer->head.where(), merged->parts.size() / 16);
        merged->parts.insert(merged->parts.begin(), layer->parts.begin(), layer->parts.end());
      } else {
        merged = std::move(layer);
      }
    }
    return merged;
  }

  /// Applies the run of `+=` that ends the layers.
  Shallow Append(std::span<const Expression* const> layers) {
    size_t first = layers.size();
    while (first > 0 && layers[first - 1]->form == Form::kAppend) --first;
    Shallow list{Node::List({}, layers.back()->where)};
    Enter(*layers[first]);
    if (const MaybeShallow earlier = Merge(layers.first(first))) {
      RequireResolved(earlier->head);
      if (!earlier->head.is_list()) {
        throw JobError(layers[first]->where,
                       fmt::format("+= adds to a list, but this key already holds {}", Describe(earlier->head.kind())));
      }
      list.parts = PartsOf(*earlier);
    }
    active_.pop_back();
    for (const Expression* append : layers.subspan(first)) list.parts.push_back(&append->parts.front());
    return list;
  }

  MaybeShallow Evaluate(const Expression& expression) {
    const Location& where = expression.where;
    CountSteps(where, 1 + expression.parts.size() + expression.text.size() / 16);
    switch (expression.form) {
      case Form::kWord:
        return Shallow{Node::Scalar(KindOfWord(expression.text), expression.text, where)};
      case Form::kQuoted:
        return Shallow{variables_ ? variables_->Expand(expression.text, where) : Node::String(expression.text, where)};
      case Form::kSpace:
        return Shallow{Node::String(expression.text, where)};
      case Form::kObject:
        return Shallow{Node::Object({}, where), {&expression}};
      case Form::kList: {
        Shallow list{Node::List({}, where)};
        for (const Expression& item : expression.parts) list.parts.push_back(&item);
        return list;
      }
      default:
        return EvaluateOnce(expression);
    }
  }

  MaybeShallow EvaluateOnce(const Expression& expression) {
    auto known = known_.find(&expression);
    if (known == known_.end()) {
      Enter(expression);
      MaybeShallow value = expression.form == Form::kSubstitution ? Substitute(expression) : Concatenate(expression);
      active_.pop_back();
      known = known_.emplace(&expression, std::move(value)).first;
    }
    if (const MaybeShallow& value = known->second) {
      CountSteps(expression.where, value->parts.size() + value->head.text().size() / 16);
    }
    return known->second;
  }

  void Enter(const Expression& expression) {
    if (active_.size() >= kMaxSubstitutionDepth) {
      throw JobError(expression.where,
                     fmt::format("substitutions are chained more than {} deep", kMaxSubstitutionDepth));
    }
    active_.push_back(&expression);
  }

  MaybeShallow Substitute(const Expression& substitution) {
    bool in_cycle = false;
    if (!substitution.include_path.empty()) {
      Path path = substitution.include_path;
      path.insert(path.end(), substitution.path.begin(), substitution.path.end());
      if (MaybeShallow value = LookUp(path, in_cycle)) return value;
    }
    if (MaybeShallow value = LookUp(substitution.path, in_cycle)) return value;
    try {
      return SubstituteVariable(substitution, in_cycle);
    } catch (const JobError& error) {
      const Diagnostic& cause = error.mistakes().front();
      mistakes_.Add(cause.where, cause.message);
      return Shallow{Unresolved(cause)};
    }
  }

  MaybeShallow SubstituteVariable(const Expression& substitution, bool in_cycle) const {
    const std::string name = absl::StrJoin(substitution.path, "->");
    if (const char* value = std::getenv(name.c_str())) {
      CheckVariableText(name, value, substitution.where);
      RememberIfSecret(name, value);
      return Shallow{Node::String(value, substitution.where)};
    }
    if (std::optional<Node> value = variables_ ? variables_->Find(name, substitution.where) : std::nullopt) {
      return Shallow{std::move(*value)};
    }
    if (substitution.optional) return std::nullopt;

    if (IsTablePlaceholder(name)) {
      throw JobError(substitution.where, fmt::format(R"(a sink fills ${{{0}}} only inside quotes: "${{{0}}}")", name));
    }
    std::vector<std::string> names = variables_ ? variables_->Names() : std::vector<std::string>();
    for (const Assignment& top :
         std::span(root_.assignments).first(std::min(root_.assignments.size(), kMostSuggestedKeys))) {
      if (top.key != name && !IsPluginSection(top.key)) names.push_back(top.key);
    }
    const std::string hint = DidYouMean(name, names);
    throw JobError(substitution.where,
                   fmt::format("${{{0}}} {1}; give it with -i {0}=VALUE or as an environment variable{2}", name,
                               in_cycle ? "depends on itself and has no earlier value" : "has no value", hint));
  }

  /// A key whose value is being worked out shows only what was assigned to it earlier. That makes `a = ${a} x` work.
  MaybeShallow LookUp(const Path& path, bool& in_cycle) {
    MaybeShallow value = Evaluate(root_);
    for (const std::string& key : path) {
      if (value && IsUnresolved(value->head)) return value;
      if (!value || !value->head.is_object()) return std::nullopt;
      Layers layers;
      for (const Expression* object : value->parts) {
        CountSteps(object->where, object->assignments.size());
        for (const Assignment& assignment : object->assignments) {
          if (assignment.key == key) layers.push_back(&assignment.value);
        }
      }
      const auto active = std::ranges::find_first_of(layers, active_);
      in_cycle |= active != layers.end();
      value = Merge({layers.begin(), active});
    }
    return value;
  }

  MaybeShallow Concatenate(const Expression& concatenation) {
    std::vector<Shallow> values;
    std::string text;
    bool all_text = true;
    MaybeShallow unresolved;
    for (const Expression& part : concatenation.parts) {
      MaybeShallow value = Evaluate(part);
      if (!value) continue;
      if (IsUnresolved(value->head)) unresolved = value;
      all_text &= value->head.has_text() || value->head.is_null();
      text += value->head.text();
      JobSizeGuard().Count(concatenation.where, 0, text.size());
      if (part.form != Form::kSpace) values.push_back(std::move(*value));
    }
    if (unresolved || values.empty()) return unresolved;
    if (values.size() == 1 && values[0].head.text() == text) return values[0];
    const bool all_lists = std::ranges::all_of(values, [](const Shallow& value) { return value.head.is_list(); });
    if (all_text && !all_lists) return Shallow{Node::String(std::move(text), concatenation.where)};

    const Node::Kind kind = values[0].head.kind();
    Shallow joined{Node::Scalar(kind, "", concatenation.where)};
    for (const Shallow& value : values) {
      if (value.head.kind() != kind) {
        throw JobError(concatenation.where, fmt::format("cannot join {} with {}; a comma or quotes may be missing",
                                                        Describe(kind), Describe(value.head.kind())));
      }
      std::ranges::copy(PartsOf(value), std::back_inserter(joined.parts));
      JobSizeGuard().Count(concatenation.where, joined.parts.size(), 0);
    }
    return joined;
  }

  /// The items of a list variable were never expressions, so they become some that are known beforehand.
  Layers PartsOf(const Shallow& value) {
    Layers parts = value.parts;
    for (const Node& item : value.head.items()) {
      guard_.Count(item.where(), 1, item.text().size());
      variable_items_.push_back(std::make_unique<Expression>(Expression{Form::kSubstitution, item.where()}));
      parts.push_back(variable_items_.back().get());
      known_.emplace(parts.back(), Shallow{item});
    }
    return parts;
  }

  void CountSteps(const Location& where, size_t steps) {
    steps_ += steps;
    if (steps_ > kMaxLookupSteps) throw JobError(where, "the job's substitutions are too many or too large to follow");
  }

  const Expression& root_;
  const Variables* variables_;
  Warnings& warnings_;
  Mistakes& mistakes_;
  Layers active_;  // The substitutions, concatenations and appends that are being worked out, outermost first.
  std::map<const Expression*, MaybeShallow> known_;
  std::vector<std::unique_ptr<Expression>> variable_items_;
  JobSizeGuard guard_;
  size_t steps_ = 0;
};

Node ParseAndResolve(std::string_view text, const Location& start, const Variables* variables, Warnings& warnings,
                     Mistakes* mistakes) {
  const Expression root = ParseSyntax(text, start, warnings);
  Mistakes own;
  Mistakes& found = mistakes ? *mistakes : own;
  Node tree;
  if (!found.Try([&] { tree = Resolver(root, variables, warnings, found).Resolve(); })) found.ThrowIfAny();
  own.ThrowIfAny();
  return tree;
}

}  // namespace
}  // namespace hocon

Node ParseHocon(std::string_view text, const Location& start) {
  Warnings warnings;
  return hocon::ParseAndResolve(text, start, nullptr, warnings, nullptr);
}

Node ParseHoconJob(std::string_view text, const Location& start, const Variables& variables, Warnings& warnings,
                   Mistakes* mistakes) {
  return hocon::ParseAndResolve(text, start, &variables, warnings, mistakes);
}

}  // namespace etl
