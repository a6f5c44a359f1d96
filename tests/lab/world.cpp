#include "lab/world.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "lab/file_system.hpp"
#include "lab/name_server.hpp"
#include "lab/spawn.hpp"
#include "lab/suite.hpp"
#include "lab/web_server.hpp"

namespace cordon::lab {

namespace fs = std::filesystem;

struct World::Parts {
  Parts(Caller who, Tmp tmp) : caller(who), files(who, tmp) {}

  Caller caller;
  FileSystem files;
  Network network;
  NameServer names;
  WebServer web;
  Listeners listeners{network};
};

World::World(Caller caller, Tmp tmp) : parts_(std::make_unique<Parts>(caller, tmp)) {
  sys::check(::chown(scratch().c_str(), uid(), gid()), "hand over the scratch directory");
  make_dir(workspace());
  make_dir(home());

  parts_->names.listen(parts_->listeners);
  for (const int port : {80, 8080}) serve_far(port, http());
  for (const int port : {443, 8443}) {
    serve_far(port, [&web = parts_->web](Connection& client) { web.serve(client, true); });
  }
  serve_far(kEchoPort, echo);
  serve_far(kGreetingPort, [](Connection& client) {
    client.write("hello\n");
    echo(client);
  });
  serve_far(kCountPort, [](Connection& client) {
    std::size_t total = 0;
    while (const std::size_t size = client.read_some().size()) total += size;
    client.write("received " + std::to_string(total) + "\n");
  });
  for (const std::string& address : far_addresses()) {
    parts_->listeners.serve_udp(address, kEchoPort, [](const std::string& bytes, const auto&) {
      return Listeners::Reply{bytes};
    });
  }
}

World::~World() { end_processes(); }

Caller World::caller() const { return parts_->caller; }
uid_t World::uid() const { return have_root() && caller() == Caller::kRoot ? 0 : suite().uid; }
gid_t World::gid() const { return uid() == 0 ? 0 : suite().gid; }
std::string World::workspace() const { return kScratch + "/work"; }
std::string World::home() const { return kScratch + "/home"; }
std::string World::scratch() const { return kScratch; }
std::string World::source_dir() const { return kSource; }
std::string World::cordon_path() { return kTools + "/cordon"; }
std::string World::probe(const std::string& name) { return kTools + "/probe-" + name; }

Process World::spawn(const Args& command, const Options& options) {
  Options full = options;
  full.as = options.as.value_or(caller());
  full.cwd = path(options.cwd);
  const std::string user = have_root() && full.as == Caller::kRoot ? "root" : "tester";
  full.env.insert({{"PATH", kTools + ":/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                   {"HOME", home()},
                   {"USER", user},
                   {"LOGNAME", user},
                   {"SHELL", "/bin/sh"},
                   {"LANG", "C.UTF-8"},
                   {"TERM", "dumb"}});
  std::optional<Process> process;
  parts_->network.on(options.side, [&] { process = start_process(command, full); });
  return std::move(process).value();
}

Process World::spawn_cordon(const Args& args, const Options& options) {
  return spawn(Args{cordon_path()} + args, options);
}

Process World::spawn_sandboxed(const Args& flags, const std::string& script,
                               const Options& options) {
  return spawn_cordon(Args{"run"} + flags + Args{"--", "sh", "-c", script}, options);
}

Result World::run(const Args& command, const Options& options) {
  return spawn(command, options).wait();
}

Result World::cordon(const Args& args, const Options& options) {
  return spawn_cordon(args, options).wait();
}

Result World::sandboxed(const Args& flags, const std::string& script, const Options& options) {
  return spawn_sandboxed(flags, script, options).wait();
}

Result World::sh(const std::string& script, const Options& options) {
  return run({"/bin/sh", "-c", script}, options);
}

std::string World::must(const std::string& script, const Options& options) {
  const Result result = run({"/bin/sh", "-ec", script}, options);
  if (result.status == 0) return result.out;
  throw std::runtime_error((std::ostringstream() << "set-up failed: " << script << result).str());
}

std::string World::path(const std::string& name) const {
  if (name.empty() || name == ".") return workspace();
  return name.starts_with('/') ? name : workspace() + "/" + name;
}

std::string World::write_file(const std::string& name, std::string_view text, mode_t mode) {
  std::string file = path(name);
  if (const fs::path parent = fs::path(file).parent_path(); !fs::exists(parent)) make_dir(parent);
  const sys::Fd fd = sys::open_at(AT_FDCWD, file, O_WRONLY | O_CREAT | O_TRUNC, 0, 0600);
  if (!fd || !sys::write_all(fd.get(), text) || ::fchown(fd.get(), uid(), gid()) != 0 ||
      ::fchmod(fd.get(), mode) != 0) {
    sys::fail("write " + file);
  }
  return file;
}

std::string World::make_dir(const std::string& name, mode_t mode) {
  fs::path reached;
  for (const fs::path& part : fs::path(path(name))) {
    if (fs::create_directory(reached /= part)) {
      sys::check(::chown(reached.c_str(), uid(), gid()), "hand over " + reached.string());
    }
  }
  fs::permissions(reached, fs::perms{mode});
  return path(name);
}

std::string World::read_file(const std::string& name) const {
  return sys::read_file(path(name), AT_FDCWD, std::size_t{1} << 30).value_or("");
}

bool World::exists(const std::string& name) const {
  return fs::exists(fs::symlink_status(path(name)));
}

std::vector<std::string> World::list_dir(const std::string& name) const {
  std::vector<std::string> names;
  for (const fs::path entry : fs::directory_iterator(path(name))) names.push_back(entry.filename());
  std::sort(names.begin(), names.end());
  return names;
}

void World::write_etc(const std::string& name, std::string_view text, mode_t mode) {
  put_file("/etc/" + name, text, mode);
}

void World::bind_etc_like_docker() {
  for (const std::string name : {"resolv.conf", "hosts", "hostname"}) {
    put_file("/run/container/" + name, read_file("/etc/" + name));
    bind_mount("/run/container/" + name, "/etc/" + name);
  }
}

void World::set_dns(const std::string& name, std::vector<Answer> answers) {
  parts_->names.set(name, std::move(answers));
}

void World::set_address(const std::string& name, const std::string& address) {
  set_dns(name, {Answer{.addresses = {address}}});
}

void World::route(const std::string& prefix, Route route) {
  parts_->web.route(prefix, std::move(route));
}

int World::serve_far(int port, Handler handler) {
  return parts_->listeners.serve_tcp(Side::kFar, "::", port, std::move(handler));
}

int World::serve_host(int port, Handler handler, const std::string& address) {
  return parts_->listeners.serve_tcp(Side::kHost, address, port, std::move(handler));
}

Handler World::http() {
  return [&web = parts_->web](Connection& client) { web.serve(client, false); };
}

Connection World::dial(const std::string& address, int port, Side from) {
  Endpoint endpoint(address, port);
  sys::Fd socket;
  parts_->network.on(from, [&] {
    socket.reset(::socket(endpoint.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  });
  if (::connect(socket.get(), endpoint.raw(), endpoint.size) != 0) socket.reset();
  return Connection(socket.release());
}

bool World::wait_for_listener(int port, Side side) {
  const Args list{"ss", "-Hltn", "sport", "=", std::to_string(port)};
  return wait_until([&] { return !run(list, {.cwd = "/", .side = side}).out.empty(); });
}

void World::cut_direct_route() { parts_->network.cut_direct_route(); }
void World::cut_outside_dns() { parts_->names.hide_default_names_from_host(); }

std::vector<Arrival> World::arrivals() const {
  parts_->listeners.catch_up();
  return parts_->listeners.arrivals.entries();
}

std::vector<Query> World::queries() const {
  parts_->listeners.catch_up();
  return parts_->names.queries.entries();
}

std::vector<Request> World::requests() const { return parts_->web.requests.entries(); }
std::vector<std::string> World::server_names() const { return parts_->web.server_names.entries(); }

bool World::was_looked_up(const std::string& name) const {
  return std::ranges::any_of(queries(), [&](const Query& query) { return query.name == name; });
}

void World::clear_logs() {
  parts_->listeners.catch_up();
  parts_->listeners.arrivals.clear();
  parts_->names.queries.clear();
  parts_->web.requests.clear();
  parts_->web.server_names.clear();
}

}  // namespace cordon::lab
