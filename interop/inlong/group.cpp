#include "interop/inlong/group.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "engine/data/text.h"
#include "interop/inlong/fields.h"
#include "interop/inlong/queries.h"
#include "interop/inlong/tables.h"

namespace etl::inlong {
namespace {

bool IsTransform(const Node& node) {
  const std::string& tag = TagOf(node);
  return tag == "baseTransform" || tag == "distinct" || tag == "aggregate";
}

void AddOutput(const Node& node, const Node& relation, const Nodes& nodes, sql_file::Script& script) {
  const Located<std::string> name{NameOf(node), node.where()};
  if (TagOf(node).ends_with("Extract")) throw JobError(relation.where(), "an extract node cannot be an output");
  std::vector<sql_file::DeclaredColumn> columns;
  if (IsTransform(node)) {
    for (const Node& field : ItemsOf(node, "fields")) columns.push_back(ColumnOf(field));
    if (columns.empty()) throw JobError(node.where(), "this node needs its fields");
    script.views.push_back({.name = name, .query = {QueryOf(node, columns, relation, nodes), node.where()}});
    return;
  }
  columns = TableOf(node, name.value).columns;
  std::erase_if(columns, [](const sql_file::DeclaredColumn& column) { return !column.computed.empty(); });
  script.inserts.push_back({.table = name, .query = {QueryOf(node, columns, relation, nodes), node.where()}});
}

}  // namespace

bool IsGroup(const Node& root) { return root.Find("streams") != nullptr && root.Find("source") == nullptr; }

sql_file::Script ReadGroup(const Node& root) {
  sql_file::Script script{.where = root.where(), .dialect = sql::Dialect::kInLong};
  Nodes nodes;
  for (const Node& stream : ItemsOf(root, "streams")) {
    for (const Node& node : ItemsOf(stream, "nodes")) {
      if (!nodes.emplace(TextOf(node, "id"), &node).second)
        throw JobError(node.where(), "another node has the id of this one");
      if (!IsTransform(node)) script.tables.push_back(TableOf(node, NameOf(node)));
    }
  }
  std::set<const Node*> fed;
  for (const Node& stream : ItemsOf(root, "streams")) {
    for (const Node& relation : ItemsOf(stream, "relations")) {
      for (const Node& id : ItemsOf(relation, "outputs")) {
        const Node& node = NodeOf(nodes, id);
        if (!fed.insert(&node).second && IsTransform(node))
          throw JobError(id.where(), "this node is the output of two relations; make them a union");
        AddOutput(node, relation, nodes, script);
      }
    }
  }
  for (const auto& [id, node] : nodes) {
    if (fed.contains(node) || TagOf(*node).ends_with("Extract")) continue;
    throw JobError(node->where(), fmt::format("no relation has the node {} among its outputs", Excerpt(id)));
  }
  if (script.inserts.empty()) throw JobError(root.where(), "the group writes nothing; it needs a load node");
  return script;
}

}  // namespace etl::inlong
