#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/number_text.h"
#include "interop/seatunnel1/field_names.h"
#include "interop/seatunnel1/filters.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/expressions.h"
#include "transforms/sql/query_text.h"

namespace etl::seatunnel1 {
namespace {

using Step = Flow::Step;

/// Whether it gives the same rows however its input is cut into batches, if only one of its tables streams.
bool OnlyJoins(const sql::Query& query) {
  const sql::QueryBlock& block = query.terms.front().block;
  const FunctionCatalog no_functions;
  const auto sees_other_rows = [&](const sql::Expr& expr) {
    return expr.query || expr.kind == sql::ExprKind::kOver || sql::planner::IsAggregateCall(expr, no_functions);
  };
  const std::function<bool(const sql::TableRef&)> has_subquery = [&](const sql::TableRef& table) {
    return table.query || std::ranges::any_of(table.inputs, has_subquery);
  };
  return query.with.empty() && query.terms.size() == 1 && !query.terms.front().nested && !query.IsCut() &&
         !block.distinct && block.group_by.empty() && !block.having && !has_subquery(block.from) &&
         std::ranges::none_of(block.items, [&](const sql::SelectItem& item) {
           return sql::planner::FindNode(item.expr, sees_other_rows);
         });
}

class QueryFilter {
 public:
  QueryFilter(PluginBlock& filter, Step events, const std::string& stem, Flow& flow, const JobSettings& job)
      : filter_(filter), events_(events), stem_(stem), flow_(flow), job_(job) {}

  Step Sql() {
    // Unlike the default, a name that the job gives outranks a registered one.
    const std::optional<Node> name = filter_.Take("table_name");
    if (name && !TrimBlanks(name->text()).empty()) flow_.Register(name->text(), events_);
    const Node query = filter_.Require("sql");
    const sql::QueryText text({query.text(), query.where()});
    const sql::Statement statement =
        text.Locating([&] { return sql::ParseStatement(query.text(), sql::Dialect::kSpark); });
    Tables tables;
    for (const sql::Name& table : statement.tables) {
      std::optional<Step> step = flow_.Find(table.text);
      if (!step && EqualsIgnoringCase(table.text, "mytable")) step = events_;
      if (!step) {
        throw JobError(
            {text.At(table.offset, fmt::format("there is no table {}{}; table_name names the incoming events",
                                               Excerpt(table.text), flow_.Suggest(table.text)))});
      }
      const auto is_it = [&](const auto& known) { return EqualsIgnoringCase(known.first, table.text); };
      if (std::ranges::none_of(tables, is_it)) tables.emplace_back(table.text, *step);
    }
    if (tables.empty()) throw JobError(query.where(), "the query reads no table; the incoming events are mytable");
    return AddQuery(query, tables, OnlyJoins(statement.query));
  }

  Step Drop() {
    const Node condition = filter_.Require("condition");
    return AddOwnQuery(fmt::format("select * from events where not ({}\n)", condition.text()), condition.where());
  }

  Step Sample() {
    const Node fraction = filter_.Take("fraction", "0.1");
    const double share = ParseDouble(fraction.text()).value_or(-1);
    if (!(share >= 0 && share <= 1)) throw JobError(fraction.where(), "\"fraction\" takes a number from 0 to 1");
    const int64_t limit = filter_.TakeNumber("limit").value_or(-1);
    return AddOwnQuery(fmt::format("select * from events where rand() < {:f}{}", share,
                                   limit < 0 ? "" : fmt::format(" limit {}", limit)),
                       fraction.where());
  }

  Step Join() {
    const Node field = TakeSourceField(filter_);
    const Step other = flow_.Require(filter_.Require("table_name"));
    filter_.TakeChoice("join_type", {{"inner", ""}});
    const std::string query =
        fmt::format("select * from events join other using ({})", sql::Enclosed(field.text(), '`'));
    return AddQuery(Node::String(query, field.where()), {{"events", events_}, {"other", other}}, /*only_joins=*/true);
  }

  Step Deduplication() {
    const std::vector<Node> keys = filter_.RequireList("source_field");
    const std::string key =
        absl::StrJoin(keys, ", ", [](std::string* out, const Node& name) { *out += FieldSql(name); });
    const Step ranked = AddOwnQuery(fmt::format("select * from (select *, row_number() over (partition by {} order by "
                                                "proctime()) as __rank__ from events) where __rank__ = 1",
                                                key),
                                    keys.front().where());
    return flow_.AddTransform(Block("Compute", filter_.where()).Set("remove", std::vector<std::string>{"__rank__"}),
                              stem_, {ranked});
  }

 private:
  using Tables = std::vector<std::pair<std::string, Step>>;

  Step AddOwnQuery(std::string query, const Location& where) {
    return AddQuery(Node::String(std::move(query), where), {{"events", events_}}, /*only_joins=*/false);
  }

  Step AddQuery(const Node& query, const Tables& tables, bool only_joins) {
    std::vector<std::string> names;
    std::vector<Step> inputs;
    for (const auto& [name, step] : tables) {
      names.push_back(name);
      // A step takes each input once.
      const bool repeats = std::ranges::count(inputs, step) > 0;
      inputs.push_back(repeats ? flow_.AddTransform(Block("Compute", filter_.where()), name, {step}) : step);
    }
    Block block("Sql", filter_.where());
    block.Set("engine", "SPARK").Set("query", query).Set("input_names", names);
    const auto streams = std::ranges::count_if(inputs, [&](Step input) { return !flow_.IsReference(input); });
    const bool joins_reference = only_joins && streams == 1 && inputs.size() > 1;
    if (job_.streams && (!job_.keeps_state || joins_reference)) block.Set("scope", "checkpoint");
    return flow_.AddTransform(std::move(block), stem_, std::move(inputs));
  }

  PluginBlock& filter_;
  Step events_;
  const std::string& stem_;
  Flow& flow_;
  const JobSettings& job_;
};

}  // namespace

std::optional<Flow::Step> TranslateQueryFilter(PluginBlock& filter, Flow::Step events, const std::string& stem,
                                               Flow& flow, const JobSettings& job) {
  QueryFilter query(filter, events, stem, flow, job);
  if (filter.Is("sql")) return query.Sql();
  if (filter.Is("drop")) return query.Drop();
  if (filter.Is("sample")) return query.Sample();
  if (filter.Is("join")) return query.Join();
  if (filter.Is("deduplication")) return query.Deduplication();
  return std::nullopt;
}

std::vector<std::string> QueryFilterNames() { return {"deduplication", "drop", "join", "sample", "sql"}; }

}  // namespace etl::seatunnel1
