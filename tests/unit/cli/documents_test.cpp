// Each setting of config::keys() has an entry in the man pages, the schema and docs/profiles.md.
// With CORDON_UPDATE_DOCS=1, a missing entry is first written from the table.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "cordon/config/keys.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::config {
namespace {

using Json = nlohmann::ordered_json;

struct Entry {
  bool exists = false;
  std::size_t place = 0;  ///< Where it would go.
  std::string text;
};

template <typename EntryOf>
void expect_entries(const std::string& name, EntryOf entry_of) {
  const std::string path = CORDON_SOURCE_DIR "/" + name;
  std::string document = sys::read_file(path).value();
  for (const Key& key : keys()) {
    if (const Entry entry = entry_of(key, document);
        !entry.exists && std::getenv("CORDON_UPDATE_DOCS") != nullptr) {
      std::ofstream(path) << document.insert(entry.place, entry.text);
    }
    EXPECT_TRUE(entry_of(key, document).exists)
        << name << " lacks " << key.path() << "; run this test with CORDON_UPDATE_DOCS=1";
  }
}

std::string roff(std::string_view text) {
  return std::regex_replace(std::string(text), std::regex("-"), "\\-");
}

/// Whether `word` stands on a line after .TP.
bool has_tag(const std::string& page, const std::string& word) {
  for (auto at = page.find("\n.TP\n"); at != std::string::npos; at = page.find("\n.TP\n", at + 1)) {
    const std::string tag = page.substr(at + 5, page.find('\n', at + 5) - at - 5) + " ";
    if (tag.find(" " + word + " ") != std::string::npos) return true;
  }
  return false;
}

/// By Key::Shape.
const struct {
  const char* words;
  const char* schema;
} kShapes[] = {
    {"string", R"({"type": "string"})"},
    {"string or number", R"({"type": ["string", "number"]})"},
    {"boolean", R"({"type": "boolean"})"},
    {"list", R"({"type": "array", "items": {"type": "string", "minLength": 1}})"},
    {"list of numbers", R"({"type": "array", "items": {"type": "integer"}})"},
    {"list of paths", R"({"type": "array", "items": {"$ref": "#/$defs/path"}})"},
    {"object", R"({"type": "object"})"},
    {"list of secrets", R"({"type": "array", "items": {"$ref": "#/$defs/secret"}})"},
};

TEST(Documents, TheManualHasEachFlag) {
  expect_entries("man/cordon.1", [](const Key& key, const std::string& page) -> Entry {
    const auto& [name, alias, value, help, group] = key.flag;
    const std::string heading(group.substr(0, group.find(" (")));
    const std::size_t section =
        std::min(page.find(".SS " + heading + "\n"), page.find(".SS \"" + heading + "\"\n"));
    return {name.empty() || has_tag(page, roff(name)), page.find("\n.S", section) + 1,
            ".TP\n.BR " + (alias.empty() ? "" : roff(alias) + " \", \" ") + roff(name) +
                (value.empty() ? "" : " \" \\fI" + roff(value) + "\\fR\"") + "\n" + roff(help) +
                ".\n"};
  });
}

TEST(Documents, TheProfileManualHasEachKey) {
  expect_entries("man/cordon-profile.5", [](const Key& key, const std::string& page) -> Entry {
    return {has_tag(page, key.path()), page.find(".SH \"SHIPPED PROFILES\""),
            ".TP\n.B " + key.path() + "\n" +
                (key.flag.name.empty() ? roff(key.flag.help) : ".B " + roff(key.flag.name)) +
                "\n(" + kShapes[static_cast<int>(key.shape)].words + ").\n"};
  });
}

TEST(Documents, TheTableOfKeysHasEachKey) {
  expect_entries("docs/profiles.md", [](const Key& key, const std::string& page) -> Entry {
    const std::size_t start = page.find("| Key | Flag | Value |");
    const std::size_t end = page.find("\n\n", start) + 1;
    // Keys of one section may share the first cell of a row: `network.allow`, `deny`.
    const std::string section = key.section.empty() ? "" : std::string(key.section) + ".";
    const std::regex row("\n\\| `" + section + "([^|]*`)?" + std::string(key.name) + "`");
    const std::string flag = key.flag.name.empty() ? "" : "`" + std::string(key.flag.name) + "`";
    return {std::regex_search(page.substr(start, end - start), row), end,
            "| `" + key.path() + "` | " + flag + " | " +
                kShapes[static_cast<int>(key.shape)].words + " |\n"};
  });
}

TEST(Documents, TheSchemaHasEachKey) {
  expect_entries("profiles/schema/profile.schema.json", [](const Key& key,
                                                           const std::string& text) {
    const std::string section(key.section);
    const std::string name(key.name);
    Json property = {{"description", std::string(key.flag.help) + "."}};
    property.update(Json::parse(kShapes[static_cast<int>(key.shape)].schema));
    if (std::regex_match(std::string(key.flag.value), std::regex("[a-z-]+(\\|[a-z-]+)+"))) {
      property["enum"] = sys::split(key.flag.value, '|');
    }
    const std::string indent(section.empty() ? 4 : 8, ' ');
    const std::size_t object = section.empty() ? 0 : text.find('"' + section + "\": {");
    const std::string parent = section.empty() ? "" : "/properties/" + section;
    return Entry{Json::parse(text).contains(Json::json_pointer(parent + "/properties/" + name)),
                 text.find('\n', text.find("\"properties\"", object)) + 1,
                 indent + '"' + name + "\": " +
                     std::regex_replace(property.dump(2), std::regex("\n"), "\n" + indent) + ",\n"};
  });
}

}  // namespace
}  // namespace cordon::config
