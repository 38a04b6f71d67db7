#include "transforms/sql/parser/printer.h"

#include <string_view>
#include <utility>

#include "engine/data/text.h"
#include "transforms/text/utf8.h"

namespace etl::sql {
namespace {

/// Spaces and letter case follow JSqlParser, whose output SeaTunnel takes for the names of columns.
class Printer {
 public:
  enum class Purpose { kSql, kColumnName, kMessage };

  static std::string Run(const Expr& expr, Purpose purpose) {
    Printer printer(purpose);
    printer.Print(expr);
    return std::move(printer.out_);
  }

 private:
  explicit Printer(Purpose purpose) : purpose_(purpose) {}

  void Print(const Expr& expr) {
    switch (expr.kind) {
      case ExprKind::kNull:
        return Write("NULL");
      case ExprKind::kBoolean:
      case ExprKind::kNumber:
        return Write(expr.text);
      case ExprKind::kString:
        return expr.dialect == Dialect::kSpark ? Write(SparkString(expr.text)) : WriteQuoted(expr.text, '\'');
      case ExprKind::kColumn:
        return PrintPath(expr);
      case ExprKind::kParentheses:
        return PrintList(expr, 0);
      case ExprKind::kSign:
        // Two minus signs in a row would begin a comment.
        return Write(expr.text, expr.operands[0].text.starts_with('-') ? " " : "", expr.operands[0]);
      case ExprKind::kNot:
        return Write("NOT ", expr.operands[0]);
      case ExprKind::kAnd:
        return PrintJoined(expr, 0, " AND ");
      case ExprKind::kOr:
        return PrintJoined(expr, 0, " OR ");
      case ExprKind::kConcat:
        return PrintJoined(expr, 0, " || ");
      case ExprKind::kArithmetic:
        Print(expr.operands[0]);
        for (size_t i = 0; i < expr.names.size(); ++i) Write(" ", expr.names[i].text, " ", expr.operands[i + 1]);
        return;
      case ExprKind::kComparison:
        return Write(expr.operands[0], " ", expr.text, " ", expr.operands[1]);
      case ExprKind::kIsNull:
        return Write(expr.operands[0], " IS", Not(expr), " NULL");
      case ExprKind::kIsBoolean:
        return Write(expr.operands[0], " IS", Not(expr), " ", expr.text);
      case ExprKind::kBetween:
        Write(expr.operands[0], Not(expr), " BETWEEN ");
        return PrintJoined(expr, 1, " AND ");
      case ExprKind::kIn:
        Write(expr.operands[0], Not(expr), " IN ");
        return PrintList(expr, 1);
      case ExprKind::kLike:
        Write(expr.operands[0], Not(expr), " LIKE ");
        return PrintJoined(expr, 1, " ESCAPE ");
      case ExprKind::kCase:
      case ExprKind::kSimpleCase:
        return PrintCase(expr);
      case ExprKind::kCast:
        return Write(expr.text, "(", expr.operands[0], " AS ", expr.operands[1], ")");
      case ExprKind::kType:
        return PrintType(expr);
      case ExprKind::kAccess:
        return PrintAccess(expr);
      case ExprKind::kCall:
        return PrintCall(expr);
      case ExprKind::kInterval:
        return Write("INTERVAL '", expr.text, "' ", expr.names[0].text);
      case ExprKind::kStar:
        return Write("*");
      case ExprKind::kDistinct:
        return Write("DISTINCT ", expr.operands[0]);
      case ExprKind::kFilter:
        return Write(expr.operands[0], " FILTER (WHERE ", expr.operands[1], ")");
      case ExprKind::kOver:
        return PrintOver(expr);
      case ExprKind::kSortKey:
        return Write(expr.operands[0], expr.negated ? " DESC" : "", expr.text.empty() ? "" : " NULLS ", expr.text);
      case ExprKind::kSubquery:
        return purpose_ == Purpose::kSql ? Write(expr.text) : Write("(SELECT ...)");
      case ExprKind::kExists:
        return Write("EXISTS ", expr.operands[0]);
      case ExprKind::kInQuery:
        return Write(expr.operands[0], Not(expr), " IN ", expr.operands[1]);
    }
  }

  void PrintOver(const Expr& expr) {
    Write(expr.operands[0], " OVER (");
    for (size_t i = 1; i < expr.operands.size(); ++i) {
      const bool sorts = expr.operands[i].kind == ExprKind::kSortKey;
      if (i == 1) {
        Write(sorts ? "ORDER BY " : "PARTITION BY ");
      } else {
        Write(sorts && expr.operands[i - 1].kind != ExprKind::kSortKey ? " ORDER BY " : ", ");
      }
      Print(expr.operands[i]);
    }
    Write(")");
  }

  static std::string_view Not(const Expr& expr) { return expr.negated ? " NOT" : ""; }

  void Print(std::string_view text) { out_ += text; }

  template <class... Parts>
  void Write(const Parts&... parts) {
    (Print(parts), ...);
  }

  void WriteQuoted(std::string_view text, char quote) { out_ += Enclosed(text, quote); }

  void Print(const Name& name) {
    if (name.quoted && purpose_ != Purpose::kColumnName) return WriteQuoted(name.text, '`');
    Write(name.text);
  }

  void PrintCall(const Expr& expr) {
    Write(expr.text);
    if (expr.bare) return;
    Write("(");
    for (const Name& field : expr.names) {
      field.quoted ? WriteQuoted(field.text, '\'') : Write(field.text);
      Write(" FROM ");
    }
    PrintJoined(expr, 0, ", ");
    Write(")");
  }

  void PrintPath(const Expr& expr) {
    if (!expr.text.empty()) return Write(expr.text);
    for (const Name& name : expr.names) Write(&name == &expr.names.front() ? "" : ".", name);
  }

  void PrintAccess(const Expr& expr) {
    size_t next = 0;
    Print(expr.operands[next++]);
    for (const Name& name : expr.names) {
      if (name.text.empty()) {
        Write("[", expr.operands[next++], "]");
      } else {
        Write(".", name);
      }
    }
  }

  void PrintJoined(const Expr& expr, size_t first, std::string_view separator) {
    for (size_t i = first; i < expr.operands.size(); ++i) {
      if (i > first) Write(separator);
      if (purpose_ == Purpose::kMessage && IsSecretOperand(expr, i)) {
        Write("***");
      } else {
        Print(expr.operands[i]);
      }
    }
  }

  void PrintList(const Expr& expr, size_t first) {
    Write("(");
    PrintJoined(expr, first, ", ");
    Write(")");
  }

  void PrintCase(const Expr& expr) {
    const std::vector<Expr>& operands = expr.operands;
    size_t next = 0;
    Write("CASE");
    if (expr.kind == ExprKind::kSimpleCase) Write(" ", operands[next++]);
    for (; next + 1 < operands.size(); next += 2) Write(" WHEN ", operands[next], " THEN ", operands[next + 1]);
    if (next < operands.size()) Write(" ELSE ", operands[next]);
    Write(" END");
  }

  void PrintType(const Expr& type) {
    Write(type.text);
    for (size_t i = 0; i < type.operands.size(); ++i) {
      Write(i == 0 ? "<" : ", ");
      if (!type.names.empty()) Write(type.names[i], " ");
      Print(type.operands[i]);
    }
    if (!type.operands.empty()) return Write(">");
    for (size_t i = 0; i < type.names.size(); ++i) Write(i == 0 ? " (" : ", ", type.names[i].text);
    if (!type.names.empty()) Write(")");
  }

  Purpose purpose_;
  std::string out_;
};

}  // namespace

std::string ToSql(const Expr& expr) { return Printer::Run(expr, Printer::Purpose::kSql); }

std::string DefaultColumnName(const Expr& expr) {
  const bool is_path = expr.kind == ExprKind::kColumn || expr.kind == ExprKind::kAccess;
  return is_path && !expr.names.back().text.empty() ? expr.names.back().text
                                                    : Printer::Run(expr, Printer::Purpose::kColumnName);
}

std::string DescribeWhole(const Expr& expr) { return Printer::Run(expr, Printer::Purpose::kMessage); }

std::string Describe(const Expr& expr) {
  constexpr size_t kLongest = 120;
  const std::string text = DescribeWhole(expr);
  const std::string_view shown = FirstCharacters(text, kLongest);
  return shown.size() == text.size() ? text : std::string(shown) + "...";
}

bool IsSecretOperand(const Expr& expr, size_t index) {
  if (expr.kind != ExprKind::kCall) return false;
  const std::string name = AsciiUpper(expr.text);
  return name.starts_with(index == 0 ? "DES_" : "AES_") || (index == 1 && name == "ENCRYPT");
}

std::string Enclosed(std::string_view text, char quote) {
  std::string enclosed(1, quote);
  for (const char byte : text) enclosed.append(byte == quote ? 2 : 1, byte);
  return enclosed + quote;
}

std::string SparkString(std::string_view text) {
  std::string literal = "'";
  for (const char byte : text) literal.append(byte == '\'' || byte == '\\' ? "\\" : "") += byte;
  return literal + '\'';
}

}  // namespace etl::sql
