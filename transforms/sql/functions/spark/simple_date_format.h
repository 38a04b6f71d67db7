#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/sql/functions/calendar.h"

namespace etl::sql {

/// The instant of a time in the zone, as Java's Calendar takes it: of a time that the clocks repeat, the later.
absl::Time InstantOf(Timestamp local, const Zone& zone);

/// A pattern of Java's SimpleDateFormat, in American English and the process's zone.
class SimpleDateFormat {
 public:
  /// A run of one pattern letter, or text.
  struct Part {
    char letter = 0;
    size_t count = 0;
    std::string text;
  };

  /// Throws ArgumentError.
  explicit SimpleDateFormat(std::string_view pattern);

  /// Throws ArgumentError if the pattern has a letter that can only be shown.
  void RequireReadable() const;

  void Append(std::string& out, absl::Time instant) const;

  /// Ignores what follows the pattern. If it is lenient, a field beyond its range counts on into the next.
  std::optional<absl::Time> Parse(std::string_view text, bool lenient) const;

 private:
  std::vector<Part> parts_;
  Zone zone_;
};

}  // namespace etl::sql
