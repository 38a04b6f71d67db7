#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "transforms/sql/binder/fields.h"
#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

/// The output that ORDER BY means by its name or its number, or null.
const OutputColumn* FindOutput(const std::vector<OutputColumn>& outputs, const Expr& key) {
  if (const std::optional<int64_t> number = AsInteger(key)) {
    if (*number >= 1 && *number <= std::ssize(outputs)) return &outputs[static_cast<size_t>(*number - 1)];
    throw QueryError(key.offset, fmt::format("there is no column {}; the query has {}", *number, outputs.size()));
  }
  const auto is_named = [&](const OutputColumn& output) { return Means(Unparenthesized(key).names[0], output.name); };
  if (AsColumn(key) == nullptr || std::ranges::count_if(outputs, is_named) != 1) return nullptr;
  return &*std::ranges::find_if(outputs, is_named);
}

bool HasRowNumber(const QueryBlock& syntax) {
  return std::ranges::any_of(syntax.items, [](const SelectItem& item) {
    return FindNode(item.expr, [](const Expr& node) { return node.kind == ExprKind::kOver; }) != nullptr;
  });
}

}  // namespace

state::Order OrderOf(const Expr& key) {
  return {.descending = key.negated, .nulls_highest = key.text == (key.negated ? "FIRST" : "LAST")};
}

Builder::Descent::Descent(Builder& builder, size_t offset) : builder_(builder) {
  constexpr int kDeepest = 10 * kMaxNesting;
  if (builder.depth_ == kDeepest)
    throw QueryError(offset, "the query is nested too deeply; split it into several Sql steps");
  ++builder.depth_;
}

void Builder::CountStep(size_t offset) {
  constexpr int kMostSteps = 256;
  if (++steps_ <= kMostSteps) return;
  throw QueryError(offset,
                   fmt::format("the query has more than {} selects, tables and row numbers, counting a query of WITH "
                               "at each use; split it into several Sql steps",
                               kMostSteps));
}

Rows Builder::BuildQuery(const Query& query, Link* link, bool keeps_order) {
  const Descent descent(*this, query.terms[0].offset);
  const absl::Cleanup restore = [this, outer = definitions_] { definitions_ = outer; };
  std::deque<Definition> definitions;
  for (const NamedQuery& named : query.with) definitions_ = &definitions.emplace_back(Definition{&named, definitions_});

  const bool sorts = query.IsCut() || (keeps_order && !query.order_by.empty());
  const QueryTerm& first = query.terms[0];
  Rows rows;
  if (query.terms.size() == 1 && !first.nested) {
    rows = BuildBlock(first.block, sorts ? &query : nullptr, link);
  } else if (query.terms.size() == 1 && !sorts) {
    rows = BuildQuery(*first.nested, link, keeps_order);
  } else {
    rows = BuildUnion(query.terms);
    Block block{.relation = std::move(rows.relation)};
    for (const OutputColumn& output : rows.outputs) block.names.push_back({"", output.name, output.column});
    if (rows.open) block.names.push_back(RestOf(""));
    if (sorts) AddOrder(block, query, rows.outputs);
    rows.relation = std::move(block.relation);
  }
  return rows;
}

Rows Builder::BuildTerm(const QueryTerm& term) {
  return term.nested ? BuildQuery(*term.nested, nullptr, false) : BuildBlock(term.block, nullptr, nullptr);
}

/// The last UNION without ALL removes the duplicates of all terms before it.
Rows Builder::BuildUnion(std::span<const QueryTerm> terms) {
  std::vector<Rows> branches;
  for (size_t i = 0; i < terms.size(); ++i) {
    branches.push_back(BuildTerm(terms[i]));
    if (const size_t wanted = branches[0].outputs.size();
        branches.back().outputs.size() != wanted && std::ranges::none_of(branches, &Rows::open)) {
      throw QueryError(terms[i].offset,
                       fmt::format("the sides of UNION must have as many columns, but this has {} and the first {}",
                                   branches.back().outputs.size(), wanted));
    }
    if (!terms[i].distinct || std::ranges::any_of(terms.subspan(i + 1), &QueryTerm::distinct)) continue;
    Rows united = Unite(std::exchange(branches, {}));
    AddDistinct(united.relation, united.outputs, {});
    branches.push_back(std::move(united));
  }
  return branches.size() == 1 ? std::move(branches[0]) : Unite(std::move(branches));
}

void Builder::AddDistinct(RelationPtr& relation, const std::vector<OutputColumn>& outputs,
                          std::vector<std::string> keys) {
  const size_t offset = outputs.empty() ? relation->offset : outputs[0].offset;
  for (const OutputColumn& output : outputs) keys.push_back(output.column);
  // Without a key, there would be a row even for no input.
  if (keys.empty()) keys.push_back(Materialize(relation, Truth(true, offset), columns_));
  AddAggregate(relation, {.keys = std::move(keys)}, offset);
}

/// Gives each branch the columns of all, with nulls for those that it lacks.
void Builder::AlignByName(std::vector<Rows>& branches) {
  std::vector<OutputColumn> all;
  for (const Rows& branch : branches) {
    for (const OutputColumn& output : branch.outputs) {
      if (std::ranges::count(branch.outputs, output.name, &OutputColumn::name) > 1) {
        throw QueryError(output.offset,
                         fmt::format(R"(this side of UNION has two columns named "{}"; name the columns in place of *)",
                                     output.name));
      }
      if (std::ranges::count(all, output.name, &OutputColumn::name) == 0) all.push_back(output);
    }
  }
  for (Rows& branch : branches) {
    std::vector<OutputColumn> aligned = all;
    for (OutputColumn& output : aligned) {
      const auto own = std::ranges::find(branch.outputs, output.name, &OutputColumn::name);
      output.column = own != branch.outputs.end()
                          ? own->column
                          : Materialize(branch.relation, {.offset = output.offset}, columns_, output.name);
    }
    branch.outputs = std::move(aligned);
  }
}

/// The place of a column in an open table depends on the data, so there it is the name that counts.
Rows Builder::Unite(std::vector<Rows> branches) {
  const bool open = std::ranges::any_of(branches, &Rows::open);
  if (open) AlignByName(branches);
  Rows rows{std::make_unique<Relation>(), branches[0].outputs, open};
  UnionStep step;
  step.branches.resize(branches.size());
  if (rows.outputs.empty()) {
    const std::string filler = columns_.Add("(row)", TypeId::kBoolean);
    for (std::vector<NamedExpr>& items : step.branches) items.push_back({filler, Truth(true, 0)});
  }
  for (size_t i = 0; i < rows.outputs.size(); ++i) {
    std::vector<OperandType> types;
    Type common;
    for (const Rows& branch : branches) {
      types.push_back({columns_.type(branch.outputs[i].column)});
      const std::optional<Type> wider = (columns_.is_sparks() ? SparkCommonType : CommonType)(types);
      if (!wider) {
        throw QueryError(branch.outputs[i].offset,
                         fmt::format(R"(the column "{}" of the UNION is {} here, but {} before; CAST them to one type)",
                                     rows.outputs[i].name, types.back().type.ToString(), common.ToString()));
      }
      common = *wider;
    }
    const std::string column = rows.outputs[i].column = columns_.Add(rows.outputs[i].name, common);
    rows.relation->columns.insert(column);
    for (size_t b = 0; b < branches.size(); ++b) {
      const OutputColumn& source = branches[b].outputs[i];
      Expr value = ColumnRef(source.column, source.offset, source.name);
      step.branches[b].push_back(
          {column, types[b].type == common ? std::move(value) : CastTo(std::move(value), common)});
    }
  }
  rows.relation->step = std::move(step);
  for (Rows& branch : branches) rows.relation->inputs.push_back(std::move(branch.relation));
  return rows;
}

/// `query` is given if its ORDER BY or LIMIT applies.
Rows Builder::BuildBlock(const QueryBlock& syntax, const Query* query, Link* link) {
  CountStep(syntax.items[0].expr.offset);
  Block block = BuildFrom(syntax.from);
  if (link != nullptr) block.outer = link->outer;
  if (syntax.where) AddWhere(block, *syntax.where, link);

  const std::vector<const Expr*> aggregates = AggregatesOf(syntax, query);
  const bool groups = !aggregates.empty() || !syntax.group_by.empty() || syntax.having;
  if (link != nullptr && (link->needs_keys || groups || query != nullptr || HasRowNumber(syntax)))
    LinkByKeys(block, *link);
  if (groups) AddGrouping(block, syntax, aggregates);

  if (link != nullptr && groups && syntax.group_by.empty()) {
    ResolveLoneRow(block, syntax, query, *link);
    return {std::move(block.relation), std::vector<OutputColumn>(syntax.items.size())};
  }

  block.items = syntax.items;
  for (const Expr* condition : syntax.having ? Conjuncts(*syntax.having) : std::vector<const Expr*>()) {
    Expr resolved = ResolveCondition(block, *condition, Clause::kHaving);
    AddFilter(block.relation, std::move(resolved), columns_);
  }
  block.items = {};
  std::vector<OutputColumn> outputs = AddItems(block, syntax);
  block.items = syntax.items;
  // A subquery's duplicates matter only to its LIMIT, and where it must have one row.
  if (syntax.distinct && (link == nullptr || link->needs_keys || query != nullptr)) {
    Grouping distinct = block.grouping.value_or(Grouping());
    if (const auto* computed = std::get_if<ComputeStep>(&block.relation->step)) {
      distinct.keys.insert(distinct.keys.end(), computed->columns.begin(), computed->columns.end());
    }
    block.grouping = std::move(distinct);
    AddDistinct(block.relation, outputs, block.outer_keys);
  }
  if (query != nullptr) AddOrder(block, *query, outputs);
  return {std::move(block.relation), std::move(outputs), block.selects_open};
}

void Builder::AddWhere(Block& block, const Expr& where, Link* link) {
  QueryErrors errors;
  for (const Expr* condition : Conjuncts(where)) {
    errors.Try([&] {
      Expr resolved = ResolveCondition(block, *condition, Clause::kWhere);
      if (link == nullptr || ReadsOnly(resolved, block.relation->columns)) {
        return AddFilter(block.relation, std::move(resolved), columns_);
      }
      columns_.CheckCondition(resolved);
      link->conditions.push_back(std::move(resolved));
    });
  }
  errors.ThrowIfAny();
}

std::vector<OutputColumn> Builder::AddItems(Block& block, const QueryBlock& syntax) {
  std::vector<OutputColumn> outputs;
  std::vector<Expr> values;
  QueryErrors errors;
  for (const SelectItem& item : syntax.items) {
    errors.Try([&] {
      const size_t offset = item.expr.offset;
      if (!item.star) {
        Expr value = Resolve(block, item.expr, Clause::kSelect);
        columns_.TypeOf(value);
        values.push_back(std::move(value));
        if (item.alias) return outputs.push_back({item.alias->text, item.alias->text, offset});
        const bool is_qualified = item.expr.kind == ExprKind::kColumn && item.expr.names.size() > 1;
        return outputs.push_back({DefaultColumnName(item.expr), "", offset, is_qualified});
      }
      const std::vector<Name>& path = item.expr.names;
      if (columns_.is_sparks() && !path.empty() && (path.size() > 1 || !HasTable(block.names, path[0]))) {
        for (auto& [name, value] : ResolveMembers(block, item.expr)) {
          values.push_back(std::move(value));
          outputs.push_back({name, "", offset, true});
        }
        return;
      }
      for (const VisibleColumn& column : ExpandStar(block.names, item.expr)) {
        block.selects_open |= column.is_rest;
        if (column.is_rest) continue;
        values.push_back(Regroup(block, ColumnRef(column.column, offset, column.name)));
        outputs.push_back({column.name, "", offset, true});
      }
    });
  }
  errors.ThrowIfAny();
  // Only now, so that the joins of subqueries and the row numbers hold no computed item.
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].column = Materialize(block.relation, values[i], columns_, outputs[i].column);
  }
  return outputs;
}

void Builder::AddOrder(Block& block, const Query& query, const std::vector<OutputColumn>& outputs) {
  if (query.limit == 0) return AddFilter(block.relation, Truth(false, query.order_offset), columns_);
  RankStep rank{.partition = block.outer_keys, .first = query.skipped + 1};
  if (query.limit) rank.last = query.skipped + *query.limit;
  for (const Expr& key : query.order_by) {
    if (const OutputColumn* output = FindOutput(outputs, key.operands[0])) {
      rank.order.push_back({output->column, OrderOf(key)});
      continue;
    }
    // Again, since a select item of DISTINCT may be made of the keys of GROUP BY.
    const Expr value = Regroup(block, Resolve(block, key.operands[0], Clause::kSelect));
    if (!ReadsOnly(value, block.relation->columns)) {
      throw QueryError(key.offset, fmt::format("after DISTINCT, ORDER BY sees only the selected columns; select {} too",
                                               Describe(key.operands[0])));
    }
    rank.order.push_back({Materialize(block.relation, value, columns_), OrderOf(key)});
  }
  Extend(block.relation, std::move(rank), query.order_offset);
}

}  // namespace etl::sql::planner
