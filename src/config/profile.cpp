#include "cordon/config/profile.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "cordon/config/keys.hpp"
#include "cordon/config/secrets.hpp"
#include "cordon/config/suggestion.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/hostfs/host_files.hpp"
#include "shipped.hpp"

namespace cordon::config {
namespace {

namespace fs = std::filesystem;
using policy::Invalid;
using Type = JsonValue::Type;

constexpr std::size_t kMaxExtendsDepth = 16;

std::string string_or_number(const JsonValue& value) {
  if (value.type() != Type::kNumber) return value.string();
  const std::string& text = value.scalar();
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

void refuse_srt_settings(const JsonValue& profile) {
  for (const JsonValue& section : profile.members()) {
    if (section.type() != Type::kObject) continue;
    for (const char* name :
         {"allowedDomains", "deniedDomains", "denyRead", "allowWrite", "denyWrite"}) {
      if (const JsonValue* key = section.find(name)) {
        key->fail("unknown key \"" + key->key() +
                  "\"; it is sandbox-runtime's, so pass such a file with --srt-settings");
      }
    }
  }
}

void refuse_bare_variables(const JsonValue& env, const std::vector<std::string_view>& known) {
  for (const JsonValue& member : env.members()) {
    const bool is_value = member.type() == Type::kString || member.type() == Type::kNumber;
    if (is_value && std::ranges::find(known, member.key()) == known.end()) {
      member.fail("unknown key \"" + member.key() + "\"; a variable belongs in env.set");
    }
  }
}

/// Reads a profile's own keys.
class KeyReader {
 public:
  KeyReader(hostfs::HostFiles& files, bool shipped) : files_(files) { layer_.shipped = shipped; }

  Layer read(const JsonValue& profile) {
    if (const JsonValue* version = profile.find("version");
        version && version->whole_number() != 1) {
      version->fail("this cordon reads only version 1");
    }
    refuse_srt_settings(profile);
    for (const char* remark : {"$schema", "description"}) {
      if (const JsonValue* text = profile.find(remark)) text->string();
    }
    read_section(
        profile, "",
        {"$schema", "version", "description", "extends", "network", "filesystem", "env", "limits"});
    for (const char* section : {"network", "filesystem", "env", "limits"}) {
      read_section(profile.object_at(section), section, {});
    }
    if (layer_.shipped) limit_best_effort_to_own_limits();
    return std::move(layer_);
  }

 private:
  void read_section(const JsonValue& object, std::string_view section,
                    std::vector<std::string_view> known) {
    for (const Key& key : keys()) {
      if (key.section == section) {
        known.push_back(key.name);
      } else if (const JsonValue* stray = object.find(key.name)) {
        stray->fail(
            "unknown key \"" + stray->key() + "\"; it belongs " +
            (key.section.empty() ? "at the top level" : "in \"" + std::string(key.section) + "\""));
      }
    }
    if (section == "env") refuse_bare_variables(object, known);
    object.allow_keys(known);
    for (const Key& key : keys()) {
      const JsonValue* value = key.section == section ? object.find(key.name) : nullptr;
      if (value != nullptr) read_key(key, *value);
    }
  }

  void read_key(const Key& key, const JsonValue& value) {
    switch (key.shape) {
      case Key::Shape::kString:
        return apply(key, value, value.string());
      case Key::Shape::kStringOrNumber:
        return apply(key, value, string_or_number(value));
      case Key::Shape::kBoolean:
        return apply(key, value, value.boolean() ? "true" : "false");
      case Key::Shape::kStrings:
        for (const JsonValue& item : value.items()) apply(key, item, item.string());
        return;
      case Key::Shape::kNumbers:
        for (const JsonValue& item : value.items()) {
          apply(key, item, std::to_string(item.whole_number()));
        }
        return;
      case Key::Shape::kPaths:
        for (const JsonValue& item : value.items()) read_path(key, item);
        return;
      case Key::Shape::kSecrets:
        for (const JsonValue& item : value.items()) add_secret(layer_, item, origin_of(item));
        return;
      case Key::Shape::kVariables:
        for (const JsonValue& member : value.members()) {
          if (member.key().find('=') != std::string::npos) member.fail("a name can't hold =");
          apply(key, member, member.key() + "=" + member.scalar());
        }
        return;
    }
  }

  void read_path(const Key& key, const JsonValue& item) {
    if (item.type() != Type::kObject) return apply(key, item, item.string());
    item.allow_keys({"path", "optional"});
    apply(key, item, item.at("path").string(), item.is_true("optional"));
  }

  std::string origin_of(const JsonValue& place) const {
    return layer_.shipped ? place.file() : place.origin();
  }

  void apply(const Key& key, const JsonValue& place, const std::string& text,
             bool optional = false) {
    const Written written{text, origin_of(place), fs::path(place.file()).parent_path(), optional,
                          &files_};
    place.placed([&] { key.field.read(layer_, written); });
  }

  /// A shipped profile's limits are best-effort, so that it starts on any machine. A limit that the
  /// user adds must stay required.
  void limit_best_effort_to_own_limits() {
    if (!layer_.best_effort) return;
    if (layer_.memory) layer_.memory->best_effort = layer_.best_effort->value;
    if (layer_.cpus) layer_.cpus->best_effort = layer_.best_effort->value;
    if (layer_.pids) layer_.pids->best_effort = layer_.best_effort->value;
    layer_.best_effort.reset();
  }

  hostfs::HostFiles& files_;
  Layer layer_;
};

std::vector<fs::path> profile_directories(const Surroundings& surroundings) {
  std::vector<fs::path> directories;
  for (const std::string& config : {surroundings.user_config, surroundings.system_config}) {
    if (!config.empty()) directories.push_back(fs::path(config) / "profiles");
  }
  return directories;
}

/// The first profile called `name`, or else the one that the file `shadowed_by` shadows.
std::optional<ProfileSource> find_named(const std::string& name, const Surroundings& surroundings,
                                        const std::string& shadowed_by = {}) {
  bool passed = shadowed_by.empty();
  for (const fs::path& directory : profile_directories(surroundings)) {
    const std::string path = directory / (name + ".json");
    std::error_code ignored;
    if (passed && fs::exists(fs::symlink_status(path, ignored))) {
      return ProfileSource{name, path, read_text(*surroundings.files, path, "profile")};
    }
    passed = passed || path == shadowed_by;
  }
  for (const ShippedFile& file : shipped_files()) {
    if (passed && file.path == name + ".json")
      return ProfileSource{name, {}, std::string(file.text)};
  }
  return std::nullopt;
}

/// The profile called `name`. `base` is where a file would have been looked for.
ProfileSource require_named(const std::string& name, const Surroundings& surroundings,
                            const fs::path& base) {
  if (auto source = find_named(name, surroundings)) return *source;
  const std::string problem = "no profile is called \"" + name + "\"; ";
  if (std::error_code ignored; fs::exists(base / (name + ".json"), ignored)) {
    throw Invalid(problem + "for the file of that name, write " + name + ".json");
  }
  const std::vector<std::string> names = profile_names(surroundings);
  const std::vector<std::string_view> known(names.begin(), names.end());
  const auto meant = nearest(name, known);
  throw Invalid(
      problem +
      (meant ? "the nearest is \"" + std::string(*meant) + "\", `cordon profiles` lists them"
             : "use " + one_of(known)) +
      ", and a file needs a slash or a .json ending");
}

/// Follows `extends`. A profile that is reached twice applies once, where it is first reached.
class Loader {
 public:
  explicit Loader(const Surroundings& surroundings) : surroundings_(surroundings) {}

  void load(const ProfileSource& source, const JsonValue* reference = nullptr) {
    const std::string file = source.path.empty() ? "profile " + source.name : source.path;
    std::error_code error;
    std::string identity = source.path.empty() ? file : fs::canonical(file, error).string();
    if (error) identity = file;  // A pipe has no path.

    if (reference != nullptr) check_chain(identity, file, *reference);
    if (!loaded_.insert(identity).second) return;
    chain_.push_back({identity, file});
    read(JsonValue::parse(source.text, file), source.path.empty());
    chain_.pop_back();
  }

  void read(const JsonValue& profile, bool shipped) {
    Layer own = KeyReader(*surroundings_.files, shipped).read(profile);
    const std::string outer = project_;
    if (outer.empty() && !shipped) project_ = project_of(profile.file());
    if (own.home) own.home->value.project = project_;
    for (const JsonValue& reference : profile.items_at("extends")) {
      const std::string& text = reference.string();
      load(reference.placed([&] { return find_extended(text, profile.file()); }), &reference);
    }
    project_ = outer;
    layers_.push_back(std::move(own));
  }

  Layers take() { return std::move(layers_); }

 private:
  struct Loading {
    std::string identity;
    std::string file;
  };

  /// The directory of a file that may have come with a checkout. Empty for one of the caller's or
  /// the system's named profiles.
  std::string project_of(const fs::path& file) const {
    if (std::ranges::count(profile_directories(surroundings_), file.parent_path()) > 0) return {};
    std::error_code error;
    const fs::path directory = fs::canonical((surroundings_.directory / file).parent_path(), error);
    const bool has_place = !error && !hostfs::descriptor_named(file.native());
    return has_place ? directory.string() : surroundings_.directory;
  }

  ProfileSource find_extended(const std::string& reference, const fs::path& from) const {
    if (reference.starts_with("~/")) {
      return find_profile(surroundings_.home + reference.substr(1), surroundings_);
    }
    if (names_a_file(reference)) return find_profile(from.parent_path() / reference, surroundings_);
    // A user's npm.json that extends "npm" means the one that it shadows.
    if (from.stem() == reference) {
      if (auto shadowed = find_named(reference, surroundings_, from)) return *shadowed;
    }
    return require_named(reference, surroundings_, from.parent_path());
  }

  void check_chain(const std::string& identity, const std::string& file,
                   const JsonValue& reference) const {
    std::string cycle;
    for (auto link = std::ranges::find(chain_, identity, &Loading::identity); link != chain_.end();
         ++link) {
      cycle += link->file + " extends ";
    }
    if (!cycle.empty()) reference.fail("a cycle: " + cycle + file + "; remove one of them");
    if (chain_.size() == kMaxExtendsDepth) {
      reference.fail("profiles extend each other more than " + std::to_string(kMaxExtendsDepth) +
                     " deep");
    }
  }

  const Surroundings& surroundings_;
  std::vector<Loading> chain_;
  std::set<std::string> loaded_;
  /// Of the outermost such file in the chain. It answers for all that it extends.
  std::string project_;
  Layers layers_;
};

}  // namespace

bool names_a_file(std::string_view reference) {
  return reference.find('/') != std::string_view::npos || reference.ends_with(".json");
}

Layers load_profile(const std::string& reference, const Surroundings& surroundings) {
  Loader loader(surroundings);
  loader.load(find_profile(reference, surroundings));
  return loader.take();
}

Layers read_profile(const JsonValue& profile, const Surroundings& surroundings) {
  Loader loader(surroundings);
  loader.read(profile, false);
  return loader.take();
}

ProfileSource find_profile(const std::string& reference, const Surroundings& surroundings) {
  if (std::error_code ignored; names_a_file(reference) && reference.find(',') != reference.npos &&
                               !fs::exists(reference, ignored)) {
    throw Invalid("there is no profile " + reference +
                  "; a comma joins only names, so give a file a --profile of its own");
  }
  if (names_a_file(reference))
    return {reference, reference, read_text(*surroundings.files, reference, "profile")};
  return require_named(reference, surroundings, surroundings.directory);
}

std::vector<std::string> profile_names(const Surroundings& surroundings) {
  std::set<std::string> names;
  for (const fs::path& directory : profile_directories(surroundings)) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
      if (entry.path().extension() == ".json") names.insert(entry.path().stem());
    }
  }
  for (const ShippedFile& file : shipped_files()) names.insert(fs::path(file.path).stem());
  return {names.begin(), names.end()};
}

}  // namespace cordon::config
