#include "cordon/sandbox/user_scope.hpp"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "cordon/sys/error.hpp"

namespace cordon::sandbox {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kStep = "get a scope from your systemd";
constexpr const char* kManager = "org.freedesktop.systemd1.Manager";

/// The manager's own socket: no broker in between, and none needs to be installed.
std::string socket_path() {
  return "/run/user/" + std::to_string(::geteuid()) + "/systemd/private";
}

[[noreturn]] void refuse(const std::string& cause) {
  throw sys::SetupError(kStep, cause, "see `systemctl --user status`");
}

sys::Fd connect_to_manager() {
  sys::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    refuse(sys::error_text(errno));
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  sys::check(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), kStep);
  // It would take our process ids for those of other processes.
  if (peer.pid == 0) throw sys::SetupError(kStep, "it is in another PID namespace");
  return socket;
}

sys::Child start_keeper() {
  return sys::Child::start([supervisor = ::getpid()] {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    sys::die_with_parent();
    sys::close_all_except({});
    while (::getppid() == supervisor) ::pause();
    return 0;
  });
}

}  // namespace

/// One call over sd-bus. libsystemd is loaded only here, since most launches don't need it.
class UserScope::Bus {
 public:
  Bus() : library_(::dlopen("libsystemd.so.0", RTLD_LAZY)) {
    if (library_ == nullptr) throw sys::SetupError(kStep, ::dlerror(), "install libsystemd0");
    sys::Fd socket = connect_to_manager();
    void* bus = nullptr;
    must("sd_bus_new", &bus);
    bus_ = {bus, function<void*, void*>("sd_bus_close_unref")};
    must("sd_bus_set_fd", bus, socket.get(), socket.get());
    socket.release();
    must("sd_bus_start", bus);
  }

  void start_scope(const std::string& unit, std::uint32_t init, std::uint32_t keeper) {
    using Call = int (*)(void*, void**, const char*, const char*, const char*, const char*,
                         int (*)(void*, void*, void*), void*, const char*, ...);
    const auto call = reinterpret_cast<Call>(symbol("sd_bus_call_method_async"));
    // clang-format off
    checked(call(bus_.get(), nullptr, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                 kManager, "StartTransientUnit", &Bus::on_reply, this,
                 "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 4,
                 "Description", "s", "cordon sandbox",
                 "PIDs", "au", 2, init, keeper,
                 "Delegate", "b", 1,
                 "CollectMode", "s", "inactive-or-failed", 0));
    // clang-format on
  }

  void await_job(const std::string& unit, Clock::time_point deadline) {
    while (true) {
      void* received = nullptr;
      const bool progressed = must("sd_bus_process", bus_.get(), &received) > 0;
      const Owned message(received, function<void*, void*>("sd_bus_message_unref"));
      if (error_) refuse(*error_);
      if (message && ends_job(received, unit)) return;
      const auto left = std::chrono::ceil<std::chrono::microseconds>(deadline - Clock::now());
      if (left.count() <= 0) refuse("it doesn't answer");
      if (!progressed) must("sd_bus_wait", bus_.get(), static_cast<std::uint64_t>(left.count()));
    }
  }

 private:
  using Owned = std::unique_ptr<void, void* (*)(void*)>;
  struct Error {
    const char* name;
    const char* message;
  };

  void* symbol(const char* name) const {
    void* found = ::dlsym(library_, name);
    if (found == nullptr) refuse(std::string("libsystemd lacks ") + name);
    return found;
  }

  template <typename Result, typename... Arguments>
  auto function(const char* name) const -> Result (*)(Arguments...) {
    return reinterpret_cast<Result (*)(Arguments...)>(symbol(name));
  }

  static int checked(int result) {
    if (result < 0 && result != -EINTR) refuse(sys::error_text(-result));
    return result;
  }

  template <typename... Arguments>
  int must(const char* name, Arguments... arguments) const {
    return checked(function<int, Arguments...>(name)(arguments...));
  }

  static int on_reply(void* reply, void* self, void* /*error*/) {
    auto* bus = static_cast<Bus*>(self);
    const Error* error = bus->function<const Error*, void*>("sd_bus_message_get_error")(reply);
    if (error != nullptr) bus->error_ = error->message != nullptr ? error->message : error->name;
    return 0;
  }

  bool ends_job(void* message, const std::string& unit) const {
    if (must("sd_bus_message_is_signal", message, kManager, "JobRemoved") == 0) return false;
    const char* name = "";
    must("sd_bus_message_skip", message, "uo");
    must("sd_bus_message_read_basic", message, 's', &name);
    return name == unit;
  }

  void* library_;
  Owned bus_{nullptr, nullptr};
  std::optional<std::string> error_;
};

Cgroup UserScope::slice() {
  return Cgroup::top().child("user.slice/user-" + std::to_string(::geteuid()) + ".slice");
}

bool UserScope::is_offered() { return ::access(socket_path().c_str(), W_OK) == 0; }

UserScope::UserScope(pid_t init)
    : init_(init),
      unit_("cordon-" + std::to_string(init) + ".scope"),
      keeper_(start_keeper()),
      bus_(std::make_unique<Bus>()) {
  bus_->start_scope(unit_, init, keeper_.pid());
}

UserScope::~UserScope() = default;

Cgroup UserScope::await(std::chrono::microseconds patience) {
  const std::unique_ptr<Bus> bus = std::move(bus_);
  bus->await_job(unit_, Clock::now() + patience);
  const std::optional<Cgroup> scope = Cgroup::of_process(init_);
  if (!scope || !scope->path().ends_with('/' + unit_)) {
    throw sys::SetupError(kStep, "it couldn't move the sandbox into " + unit_,
                          "see `journalctl --user -u " + unit_ + '`');
  }
  return *scope;
}

}  // namespace cordon::sandbox
