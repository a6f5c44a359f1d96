// The setting "home": its values, and its ceiling rule.

#include "home.hpp"

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/variable_name.hpp"

namespace cordon::config {

policy::HomeName parse_home(const std::string& text) {
  if (text != "*") parse_stored_name(text.substr(0, text.size() - (text.ends_with('*') ? 1 : 0)));
  return {.name = text};
}

void choose_home(Layer& request) {
  if (!request.home) return;
  const std::string& name = request.home->value.name;
  if (name.ends_with('*')) {
    throw policy::Invalid(cite("home", name, request.home->origin) +
                          " names no single home; only a ceiling may end one with *");
  }
  if (name == "none") request.home.reset();
}

void bound_home(CeilingCheck& check) {
  const Single<policy::HomeName>& asked = check.request.home;
  const Single<policy::HomeName>& granted = check.grants.home;
  if (!asked || (granted && policy::covers_name(granted->value.name, asked->value.name))) return;
  check.refuse(asked->value.name, asked->origin,
               granted ? granted->value.name : "no home; --home none goes without");
}

}  // namespace cordon::config
