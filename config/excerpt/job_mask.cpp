#include "config/excerpt/job_mask.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "config/excerpt/value_mask.h"
#include "config/spelling.h"

namespace etl {
namespace {

constexpr std::string_view kQueryKeys[] = {"sql", "condition", "query", "custom_sql", "where_condition"};
constexpr size_t kLongestShownKey = 64;

/// Follows the keys and brackets of HOCON, JSON or YAML, and never gives up.
class JobMasker {
 public:
  JobMasker(std::string_view text, bool yaml, const KnownKeys& keys)
      : text_(text),
        yaml_(yaml),
        shades_more_(text.find("shade.options") != std::string_view::npos),
        keys_(keys),
        mask_(text.size(), Exposure::kShown) {}

  Mask Run() && {
    while (at_ < text_.size()) {
      const size_t start = at_;
      Step();
      at_ = std::max(at_, start + 1);
    }
    return std::move(mask_);
  }

 private:
  /// What is inside a key's value.
  enum class Zone { kOutside, kOptions, kColumns, kProperties, kSecret };

  struct Frame {
    std::string key;
    Zone zone = Zone::kOutside;
    bool harmless = false;
    char bracket = 0;    // Its value is in this bracket.
    bool awaits = true;  // Its value comes next.
    size_t column = 0;
  };

  char Peek(size_t offset) const { return offset < text_.size() ? text_[offset] : '\n'; }
  bool InYamlBlock() const { return yaml_ && brackets_ == 0; }

  void Step() {
    const char byte = text_[at_];
    if (byte == '\n') {
      line_start_ = at_ + 1;
      follows_harmless_ = false;
    }
    if (IsOneOf(byte, " \t\n")) return;
    Frame& top = frames_.back();
    const bool secret_next = top.awaits && !top.harmless && top.bracket == 0;
    if (byte == '#' || (!yaml_ && text_.substr(at_, 2) == "//")) {
      for (; Peek(at_) != '\n'; ++at_) mask_[at_] = Exposure::kDropped;
    } else if (byte == '{' || byte == '[') {
      Open(byte);
    } else if ((byte == '}' || byte == ']') && !(InYamlBlock() && secret_next)) {
      Close();
    } else if (byte == ',' && !InYamlBlock()) {
      while (frames_.size() > 1 && frames_.back().bracket == 0) frames_.pop_back();
    } else if (InYamlBlock() && byte == '-' && IsOneOf(Peek(at_ + 1), " \n") && BeginsYamlLine()) {
      PopFrom(at_ - line_start_ + 1);
      frames_.back().awaits = true;
    } else if (!TakeKey()) {
      TakeValue();
    }
  }

  bool BeginsYamlLine() const {
    size_t before = at_;
    while (before > line_start_ && IsOneOf(text_[before - 1], " \t-")) --before;
    return before == line_start_;
  }

  void PopFrom(size_t column) {
    while (frames_.size() > 1 && frames_.back().column >= column) frames_.pop_back();
  }

  void Open(char bracket) {
    if (frames_.size() == 1 || frames_.back().bracket != 0 || InYamlBlock()) frames_.push_back(frames_.back());
    frames_.back().bracket = bracket;
    frames_.back().awaits = false;
    ++brackets_;
  }

  void Close() {
    if (brackets_ == 0) return;
    --brackets_;
    while (frames_.back().bracket == 0) frames_.pop_back();
    frames_.pop_back();
  }

  /// The end of the key that begins here, if a separator follows it.
  std::optional<size_t> KeyEnd() const {
    size_t end = at_;
    const char quote = text_[at_];
    if (quote == '"' || (yaml_ && quote == '\'')) {
      do ++end;
      while (Peek(end) != quote && Peek(end) != '\n' && end - at_ < kLongestShownKey);
      if (Peek(end++) != quote) return std::nullopt;
    } else {
      while (end - at_ < kLongestShownKey &&
             (IsKeyByte(Peek(end)) || IsOneOf(Peek(end), "<>@") || (Peek(end) & 0x80) != 0)) {
        ++end;
      }
    }
    const size_t next = text_.find_first_not_of(yaml_ ? " \t" : " \t\n", end);
    const bool separated = yaml_ ? Peek(next) == ':' && (quote == '"' || IsOneOf(Peek(next + 1), " \t\n"))
                                 : IsOneOf(Peek(next), "=:{") || (Peek(next) == '+' && Peek(next + 1) == '=');
    return end > at_ && separated ? std::optional(end) : std::nullopt;
  }

  bool TakeKey() {
    const Frame& top = frames_.back();
    const bool value_next = top.awaits || (top.bracket == '[' && !yaml_);
    if (InYamlBlock() ? !BeginsYamlLine() : value_next) return false;
    const std::optional<size_t> end = KeyEnd();
    if (!end) return false;
    if (InYamlBlock()) PopFrom(at_ - line_start_);
    if (frames_.back().zone == Zone::kSecret) HideRange(mask_, at_, *end);
    std::string key(text_.substr(at_, *end - at_));
    std::erase_if(key, [](char byte) { return byte == '"' || byte == '\''; });
    frames_.push_back(FrameFor(std::move(key)));
    at_ = text_.find_first_not_of(" \t\n", *end);
    if (text_[at_] != '{') at_ += text_[at_] == '+' ? 2 : 1;
    follows_harmless_ = false;
    return true;
  }

  Frame FrameFor(std::string key) const {
    using Kind = KnownKeys::Kind;
    const Frame& parent = frames_.back();
    Kind kind = keys_.IsName(parent.key + "." + key) ? keys_.KindOf(parent.key + "." + key) : keys_.KindOf(key);
    if (parent.zone == Zone::kColumns && !HasSecretMark(key)) kind = Kind::kHarmless;
    Zone zone = parent.zone;
    if (zone == Zone::kSecret || kind == Kind::kSecret) {
      zone = Zone::kSecret;
    } else if (zone == Zone::kProperties || kind == Kind::kProperties) {
      zone = Zone::kProperties;
    } else if (IsBlockOfColumns(key)) {
      zone = Zone::kColumns;
    } else if (zone == Zone::kOutside && kind == Kind::kUnknown && keys_.IsName(key)) {
      zone = Zone::kOptions;  // A section, or the block of a plugin in an included file.
    }
    const bool harmless = kind == Kind::kHarmless && (zone == Zone::kOptions || zone == Zone::kColumns);
    return {.key = std::move(key), .zone = zone, .harmless = harmless && !shades_more_, .column = at_ - line_start_};
  }

  void TakeValue() {
    Frame& owner = frames_.back();
    const bool owned = owner.awaits || owner.bracket == '[';
    const bool harmless = owned ? owner.harmless : follows_harmless_ && !yaml_;
    const ValueSyntax syntax = yaml_      ? (InYamlBlock() && owned ? ValueSyntax::kYaml : ValueSyntax::kYamlFlow)
                               : harmless ? ValueSyntax::kHocon
                                          : ValueSyntax::kHoconSecret;
    const ValueSpelling value = ReadSpelling(text_, at_, syntax);
    const Mask mask = MaskValue(value, owned ? &owner : nullptr, harmless);
    for (size_t i = 0; i < mask.size(); ++i) {
      const auto& [bytes, quoted] = value.origins[i];
      const bool joins = i > 0 && mask[i] == Exposure::kHidden && mask[i - 1] == Exposure::kHidden;
      for (size_t byte = joins ? value.origins[i - 1].bytes.end : bytes.begin; byte < bytes.end; ++byte) {
        mask_[byte] = mask[i] == Exposure::kShownInString && !quoted ? Exposure::kShown : mask[i];
      }
    }
    if (yaml_ && !harmless && IsOneOf(text_[at_], "&!") && !value.origins.empty()) {
      HideRange(mask_, at_, value.origins.front().bytes.begin);
    }
    follows_harmless_ = harmless && std::ranges::count(mask, Exposure::kHidden) == 0;
    const size_t line_end = text_.substr(at_, value.end - at_).rfind('\n');
    if (line_end != std::string_view::npos) line_start_ = at_ + line_end + 1;
    at_ = value.end;
    owner.awaits = false;
    if (!InYamlBlock() && owner.bracket == 0 && frames_.size() > 1) frames_.pop_back();
  }

  /// `owner` is null for text that belongs to no key.
  Mask MaskValue(const ValueSpelling& value, const Frame* owner, bool harmless) const {
    const std::string lowered = absl::AsciiStrToLower(value.text);
    const std::string_view text = lowered;
    const std::string_view start = text.substr(std::min(text.find_first_not_of(" \t\n'"), text.size()));
    const bool selects = start.starts_with("select ") || start.starts_with("select\n");
    if (owner && owner->zone != Zone::kSecret &&
        (selects || (harmless && std::ranges::count(kQueryKeys, owner->key) > 0))) {
      return MaskWrittenQuery(value);
    }
    if (harmless) return MaskHarmless(value, yaml_);
    Mask mask = MaskSecret(value.text);
    const auto name = std::string_view(value.text.begin(), std::ranges::find_if_not(value.text, IsKeyByte));
    const bool is_flag = (text == "true" || text == "false") && owner && owner->zone != Zone::kSecret;
    if (is_flag || ((!owner || IsSectionKey(owner->key)) && keys_.IsName(name))) {
      const size_t shown = name.size() + (IsOneOf(value.text[name.size()], " :") ? 1 : 0);
      std::fill_n(mask.begin(), shown, Exposure::kShown);
    }
    return mask;
  }

  std::string_view text_;
  bool yaml_;
  bool shades_more_;  // The job says that further options hold secrets.
  const KnownKeys& keys_;
  Mask mask_;
  std::vector<Frame> frames_{Frame{.awaits = false}};
  size_t brackets_ = 0;
  size_t at_ = 0;
  size_t line_start_ = 0;
  bool follows_harmless_ = false;  // On this line, and with no key between.
};

}  // namespace

Mask MaskJobText(std::string_view text, bool yaml, const KnownKeys& keys) { return JobMasker(text, yaml, keys).Run(); }

}  // namespace etl
