#include "base/crypto.hpp"
#include "base/json.hpp"
#include "base/time.hpp"
#include "base/yaml.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

TEST_CASE("text for a terminal has no control characters and is valid UTF-8") {
  CHECK(text::printable("\x1b[31mred\x1b[0m\r\n\x07\xc2\x9b\tü") == "red\n\tü");
  CHECK(text::valid_utf8("a\xff\xc0\x80\xed\xa0\x80z") == "a������z");
  CHECK(text::valid_utf8("€ 😀\xe2\x82") == "€ 😀��");
  CHECK(text::one_line(" a\n\t b ") == "a b");
  CHECK(text::shorten("äöüß", 6) == "ä…");
  CHECK(text::shell_quote("it's") == R"('it'\''s')");
  CHECK(text::shell_quote("a=b,c") == "a=b,c");
}

TEST_CASE("times are read with any fraction and offset, and written in UTC") {
  CHECK(format_time_ms(*parse_time("2026-01-05T12:00:02.120999+02:00")) == "2026-01-05T10:00:02.120Z");
  CHECK(format_time(*parse_time("9999-12-31T23:59:59Z")) == "9999-12-31T23:59:59Z");
  CHECK_FALSE(parse_time("9999-12-31T23:59:59-12:00"));
  CHECK_FALSE(parse_time("0000-01-01T00:00:00+01:00"));
  CHECK_FALSE(parse_time("2026-01-05"));
  CHECK_FALSE(parse_time("2026-01-05T10:00:02Z later"));
}

TEST_CASE("lengths of time need a unit") {
  CHECK(must(parse_duration("1h30m")) == 90min);
  CHECK(must(parse_duration(" 250ms ")) == 250ms);
  CHECK(must(parse_duration("7d")) == 168h);
  for (const char* bad : {"", "10", "ten", "1.5h", "-1s", "999999d"}) CHECK(error_of(parse_duration(bad)).bad_input);
  CHECK(format_duration(185s) == "3m 05s");
}

TEST_CASE("base64 and SHA-256 agree with their standards' examples") {
  CHECK(sha256_hex("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(to_base64("fooba") == "Zm9vYmE=");
  CHECK(must(from_base64("Zm9v\r\nYg==")) == "foob");
  CHECK(must(from_base64("")).empty());
  for (const char* bad : {"Zm9", "Zm=v", "Z===", "Zm9v!A=="}) CHECK_FALSE(from_base64(bad).has_value());
}

TEST_CASE("a number too large for a double is written as null, so that the JSON can be read again") {
  CHECK(json::dump(must(json::parse(R"({"a":[1e999,-9e308,2],"b":"Infinity"})"))) ==
        R"({"a":[null,null,2],"b":"Infinity"})");
  CHECK(json::parse(json::dump(must(json::parse("[0e999]")))));
}

TEST_CASE("a JSON error names the line, and the limit on depth") {
  CHECK(error_of(json::parse("{\n  \"a\": ,\n}")).message == Has{"line 2, column 8"});
  CHECK(error_of(json::parse(std::string(100, '['))).message == Has{"limit of 64 levels"});
  CHECK(error_of(json::parse("{} {}")).bad_input);
  CHECK(json::dump(json::Value("\xff")) == "\"�\"");
}

TEST_CASE("YAML keeps spellings and lines, and expands anchors") {
  const auto root =
      must(yaml::parse("\xEF\xBB\xBF"
                       "a: &x {mode: 0644, on: no}\r\nb:\r\n  <<: *x\r\n  on: true\r\n  n: 7\r\n"));
  CHECK(root["b"]["on"].line == 4);
  CHECK(json::dump(to_json(root)) == R"({"a":{"mode":"0644","on":"no"},"b":{"on":true,"n":7,"mode":"0644"}})");
  CHECK(to_json(must(yaml::parse(yaml::dump(to_json(root))))) == to_json(root));
  CHECK(yaml::dump(json::Object{{"no", "1"}}) == "\"no\": \"1\"\n");
}

TEST_CASE("a lone CR ends a line of YAML") {
  for (const auto* source : {"# note\ra: 1\rb: |\r  x\r", "# note\r\na: 1\rb: |\n  x\r\n"}) {
    const auto root = must(yaml::parse(source));
    CHECK(root["a"].text == "1");
    CHECK(root["b"].text == "x\n");
    CHECK(root["b"].line == 3);
  }
}

TEST_CASE("a syntax error names what an editor or a web page has left") {
  using Cases = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& row : Cases{{"```yaml\na: 1\n```\n", "line 1 is a Markdown fence"},
                               {"a:\n\tb: 1\n", "line 2 is indented with a tab"},
                               {"a:\u00A01\nb: 2\n", "line 1 has a no-break space"}}) {
    CHECK(error_of(yaml::parse(row.first)).message == Has{row.second});
  }
  for (const auto& row : Cases{{"```json\n{}", "Markdown fence"},
                               {"{\"a\": [1,\n]}", "comma after the last item"},
                               {"{\n// note\n}", "no comments"},
                               {"{“a”: 1}", "straight double quotes"},
                               {"{\"a\":\u00A01}", "no-break space"},
                               {"\xFF\xFE{", "UTF-16"}}) {
    CHECK(error_of(json::parse(row.first)).message == Has{row.second});
  }
}

TEST_CASE("YAML that is ambiguous or too large is refused with its line") {
  CHECK(error_of(yaml::parse("a: 1\nb: 2\na: 3\n")).message == Has{"line 3: 'a' is already set on line 1"});
  CHECK(must(yaml::parse("a: 1\na: 3\n", yaml::RepeatedKeys::last_wins))["a"].text == "3");
  CHECK(error_of(yaml::parse("a: 1\n---\nb: 2\n")).message == Has{"line 3: a second document"});
  CHECK(error_of(yaml::parse("a: &a [*a]\n")).message == Has{"limit of 64 levels"});
  CHECK(error_of(yaml::parse(std::string(5000, '['))).message == Has{"limit of 64 levels"});

  std::string bomb = "l0: &l0 [x, x]\n";
  for (int level = 1; level < 30; ++level) {
    const auto below = "*l" + std::to_string(level - 1);
    bomb +=
        text::join({"l", std::to_string(level), ": &l", std::to_string(level), " [", below, ", ", below, "]\n"}, "");
  }
  CHECK(error_of(yaml::parse(bomb)).message == Has{"limit of 200000 values"});
}

}  // namespace
}  // namespace drover::testing
