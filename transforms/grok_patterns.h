#pragma once

#include <string_view>

namespace etl::grok {

/// In the form of a pattern file. The names, of captures too, are those that Logstash has made usual.
// clang-format off
inline constexpr std::string_view kBuiltinPatterns = R"grok(
# Text
WORD \b\w+\b
NOTSPACE \S+
SPACE \s*
DATA .*?
GREEDYDATA .*
QUOTEDSTRING (?<!\\)(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`)
QS %{QUOTEDSTRING}
USERNAME [\w.-]+
USER %{USERNAME}
EMAILLOCALPART \w[\w.+=:%-]*
EMAILADDRESS %{EMAILLOCALPART}@%{HOSTNAME}
UUID \p{XDigit}{8}(?:-\p{XDigit}{4}){3}-\p{XDigit}{12}
URN urn:\p{Alnum}[\p{Alnum}-]{0,31}:(?:[\w()+,.:=@;$!*'/?#-]|%\p{XDigit}{2})+

# Numbers
INT [-+]?\d+
POSINT \b[1-9]\d*\b
NONNEGINT \b\d+\b
BASE10NUM (?<![-+.\d])[-+]?+(?>\d+(?:\.\d+)?|\.\d+)
NUMBER %{BASE10NUM}
BASE16NUM (?<!\p{XDigit})[-+]?(?:0x)?\p{XDigit}+
BASE16FLOAT (?<![.\p{XDigit}])[-+]?(?:0x)?(?:\p{XDigit}+(?:\.\p{XDigit}*)?|\.\p{XDigit}+)\b

# Networks
COMMONMAC \p{XDigit}{2}(?::\p{XDigit}{2}){5}
WINDOWSMAC \p{XDigit}{2}(?:-\p{XDigit}{2}){5}
CISCOMAC \p{XDigit}{4}(?:\.\p{XDigit}{4}){2}
MAC %{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}
IPV4_OCTET 25[0-5]|2[0-4]\d|[01]?\d?\d
IPV4 (?<!\d)%{IPV4_OCTET}(?:\.%{IPV4_OCTET}){3}(?!\d)
IPV6_GROUP \p{XDigit}{1,4}
IPV6_FULL (?:%{IPV6_GROUP}:){6}(?:%{IPV4}|%{IPV6_GROUP}:%{IPV6_GROUP})
IPV6_SHORT (?:%{IPV6_GROUP}(?::%{IPV6_GROUP}){0,6})?::(?:(?:%{IPV6_GROUP}:){0,6}(?:%{IPV4}|%{IPV6_GROUP}))?
IPV6 (?:%{IPV6_FULL}|%{IPV6_SHORT})(?:%[\w.-]+)?
IP %{IPV6}|%{IPV4}
HOSTNAME_LABEL \p{Alnum}[\p{Alnum}-]{0,62}
HOSTNAME \b%{HOSTNAME_LABEL}(?:\.%{HOSTNAME_LABEL})*\.?
IPORHOST %{IP}|%{HOSTNAME}
HOSTPORT %{IPORHOST}:%{POSINT}

# Paths and URIs
UNIXPATH (?:/(?:[\w%!$@:.,+~-]|\\.)*)+
WINPATH (?:\p{Alpha}+:|\\)(?:\\[^\\?*]*)+
PATH %{UNIXPATH}|%{WINPATH}
TTY /dev/(?:pts|tty[pq]?)\w*/?\d+
URIPROTO \p{Alpha}[\p{Alnum}+.-]+
URIHOST %{IPORHOST}(?::%{POSINT:port})?
URIPATH /[\w/$.+!*'(){},~:;=@#%&-]*
URIPARAM \?[\w/$.+!*'(){},~:;=@#%&?|<>\[\]-]*
URIPATHPARAM %{URIPATH}%{URIPARAM}?
URI %{URIPROTO}://(?:%{USER}(?::[^@\s]*)?@)?%{URIHOST}?%{URIPATHPARAM}?

# Dates and times
MONTH \b(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b
MONTHNUM 1[0-2]|0?[1-9]
MONTHNUM2 1[0-2]|0[1-9]
MONTHDAY 3[01]|[12]\d|0?[1-9]
DAY (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun
YEAR \d{4}|\d{2}
HOUR 2[0-3]|[01]?\d
MINUTE [0-5]\d
SECOND (?:60|[0-5]?\d)(?:[.,:]\d+)?
TIME (?<!\d)%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)
DATE_US %{MONTHNUM}[-/]%{MONTHDAY}[-/]%{YEAR}
DATE_EU %{MONTHDAY}[-/.]%{MONTHNUM}[-/.]%{YEAR}
DATE %{DATE_US}|%{DATE_EU}
DATESTAMP %{DATE}[ -]%{TIME}
TZ UTC|GMT|[AECMP][SD]T
ISO8601_TIMEZONE Z|[-+]%{HOUR}(?::?%{MINUTE})?
ISO8601_SECOND %{SECOND}
TIMESTAMP_ISO8601 %{YEAR}-%{MONTHNUM}-%{MONTHDAY}[ T]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?
DATESTAMP_RFC822 %{DAY} %{MONTH} %{MONTHDAY} %{YEAR} %{TIME} %{TZ}
DATESTAMP_RFC2822 %{DAY}, %{MONTHDAY} %{MONTH} %{YEAR} %{TIME} %{ISO8601_TIMEZONE}
DATESTAMP_OTHER %{DAY} %{MONTH} %{MONTHDAY} %{TIME} %{TZ} %{YEAR}
DATESTAMP_EVENTLOG %{YEAR}%{MONTHNUM2}%{MONTHDAY}%{HOUR}%{MINUTE}%{SECOND}
HTTPDATE %{MONTHDAY}/%{MONTH}/%{YEAR}:%{TIME} %{INT}

# Logs
LOGLEVEL (?i:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|alert|fatal|severe|emerg(?:ency)?)
JAVACLASS [\p{Alpha}_$][\w$]*(?:\.[\p{Alpha}_$][\w$]*)*
PROG [!-Z\\^-~]+
SYSLOGTIMESTAMP %{MONTH} +%{MONTHDAY} %{TIME}
SYSLOGHOST %{IPORHOST}
SYSLOGPROG %{PROG:program}(?:\[%{POSINT:pid}\])?
SYSLOGFACILITY <%{NONNEGINT:facility}\.%{NONNEGINT:priority}>
SYSLOG_SENDER (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource}
SYSLOGBASE %{SYSLOGTIMESTAMP:timestamp} %{SYSLOG_SENDER} %{SYSLOGPROG}:
SYSLOGBASE2 (?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) %{SYSLOG_SENDER}(?: %{SYSLOGPROG}:)?
SYSLOGLINE %{SYSLOGBASE2} %{GREEDYDATA:message}
HTTPDUSER %{EMAILADDRESS}|%{USER}
HTTPDERROR_DATE %{DAY} %{MONTH} %{MONTHDAY} %{TIME} %{YEAR}
HTTPD_CLIENT %{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth}
HTTPD_REQUEST %{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest}
HTTPD_COMMONLOG %{HTTPD_CLIENT} \[%{HTTPDATE:timestamp}\] "%{HTTPD_REQUEST}" %{NUMBER:response} (?:-|%{NUMBER:bytes})
HTTPD_COMBINEDLOG %{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}
COMMONAPACHELOG %{HTTPD_COMMONLOG}
COMBINEDAPACHELOG %{HTTPD_COMBINEDLOG}
)grok";
// clang-format on

}  // namespace etl::grok
