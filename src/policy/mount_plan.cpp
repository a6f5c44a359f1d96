#include "cordon/policy/mount_plan.hpp"

#include <algorithm>
#include <span>

#include <tuple>
#include "cordon/policy/path.hpp"

namespace cordon::policy {
namespace {

using Want = PathWish::Want;
using Kind = Mount::Kind;

enum class Content { kOurs, kHost, kOverlay, kKernel, kLink };

/// What the sandbox shows at a path and beneath it, as planned so far.
struct Region {
  bool ours() const { return content == Content::kOurs; }
  bool keeps_writes() const { return content == Content::kHost && writable; }

  std::string path;
  Content content = Content::kOurs;
  bool writable = false;
  bool executable = true;
  bool owned = false;
  bool hidden = false;  ///< Nothing beneath it is shown by default.
};

/// Orders "/a/b" before "/a-b", so that a directory's descendants follow it directly. Of two equal
/// wishes, the one with a source goes first.
bool tree_order(const PathWish& a, const PathWish& b) {
  const auto [x, y] = std::ranges::mismatch(a.path, b.path);
  if (y == b.path.end())
    return x == a.path.end() && std::tie(a.want, b.source) < std::tie(b.want, a.source);
  return x == a.path.end() || *x == '/' || (*y != '/' && *x < *y);
}

class Planner {
 public:
  explicit Planner(bool executable) : executable_(executable) {}

  void add(std::span<const PathWish> same_path) {
    const std::string& path = same_path.front().path;
    while (!is_within(path, outer().path)) regions_.pop_back();
    if (outer().content == Content::kLink) return;

    apply(winner(same_path));
    const auto exception = std::ranges::find_if(
        same_path, [](const PathWish& wish) { return wish.want >= Want::kExecute; });
    if (exception != same_path.end()) set_executable(*exception);
  }

  MountPlan take() { return std::move(plan_); }

 private:
  const Region& outer() const { return regions_.back(); }

  /// Hiding one of the sandbox's own directories leaves it in place: it shows nothing of the host.
  static const PathWish& winner(std::span<const PathWish> same_path) {
    if (same_path.front().want != Want::kHide) return same_path.front();
    const auto own = std::ranges::find(same_path, Want::kPrivate, &PathWish::want);
    return own == same_path.end() ? same_path.front() : *own;
  }

  void apply(const PathWish& wish) {
    switch (wish.want) {
      case Want::kProc:
        return place(wish, Kind::kProc, {.content = Content::kKernel, .writable = true});
      case Want::kTerminals:
        return place(wish, Kind::kTerminals, {.content = Content::kKernel, .writable = true});
      case Want::kHide:
        return hide(wish, Kind::kUnreadable);
      case Want::kSecret:
        return hide(wish, Kind::kBlank);
      case Want::kRead:
      case Want::kWrite:
        return grant(wish, wish.want == Want::kWrite);
      case Want::kDiscard:
        return place(wish, Kind::kDiscard,
                     {.content = Content::kOverlay, .writable = true, .owned = wish.owned});
      case Want::kPrivate:
        if (!wish.source.empty())
          return place(wish, Kind::kPrivate, {.writable = true, .owned = wish.owned});
        return place(wish, outer().ours() && outer().writable ? Kind::kDirectory : Kind::kPrivate,
                     {.writable = true});
      case Want::kEmpty:
        return place(wish, outer().ours() ? Kind::kDirectory : Kind::kEmpty, {});
      case Want::kBarrier:
        if (!outer().ours() && !outer().owned) place(wish, Kind::kEmpty, {});
        return;
      case Want::kCache:
        if (!outer().ours() && !outer().writable) place(wish, Kind::kPrivate, {.writable = true});
        return;
      case Want::kProtect:
        if (!outer().ours() && outer().writable && outer().content != Content::kOverlay) {
          rebind(wish, false, outer().executable);
        }
        return;
      case Want::kRemap:
        if (outer().keeps_writes())
          place(wish, Kind::kHost, {.content = Content::kHost, .writable = true, .owned = true});
        return;
      case Want::kShow:
        if (outer().ours() && !outer().hidden) grant(wish, false);
        return;
      case Want::kLink:
        if (outer().ours()) place(wish, Kind::kLink, {.content = Content::kLink});
        return;
      case Want::kExecute:
      case Want::kNoExecute:
        return;
    }
  }

  void grant(const PathWish& wish, bool writable) {
    const bool same_files = !outer().ours() && wish.source.empty() && outer().owned == wish.owned;
    if (same_files && !writable) {
      if (outer().writable) rebind(wish, false, outer().executable);
    } else if (!same_files || !outer().keeps_writes()) {
      place(wish, Kind::kHost,
            {.content = Content::kHost, .writable = writable, .owned = wish.owned});
    }
  }

  void hide(const PathWish& wish, Kind file_kind) {
    if (outer().ours()) {
      regions_.push_back({.path = wish.path, .writable = outer().writable, .hidden = true});
    } else {
      place(wish, wish.directory ? Kind::kEmpty : file_kind, {.hidden = true});
    }
  }

  /// What may run is also read-only, or it could be overwritten with any other program.
  void set_executable(const PathWish& wish) {
    const bool executable = wish.want == Want::kExecute;
    if (outer().ours() || outer().content == Content::kLink) return;
    if (outer().executable == executable) return;
    if (executable && wish.directory && outer().writable) return;
    rebind(wish, false, executable);
  }

  void rebind(const PathWish& wish, bool writable, bool executable) {
    Region region = outer();
    region.writable = writable;
    region.executable = executable;
    emit(wish, Kind::kRebind, std::move(region));
  }

  void place(const PathWish& wish, Kind kind, Region region) {
    region.executable = executable_;
    emit(wish, kind, std::move(region));
  }

  void emit(const PathWish& wish, Kind kind, Region region) {
    pin_ancestors(wish.path);
    plan_.push_back({.kind = kind,
                     .path = wish.path,
                     .source = wish.source.empty() ? wish.path : wish.source,
                     .directory = wish.directory,
                     .writable = region.writable,
                     .executable = region.executable,
                     .owned = kind != Kind::kRebind && region.owned,
                     .make_point = outer().ours()});
    region.path = wish.path;
    regions_.push_back(std::move(region));
  }

  void pin_ancestors(const std::string& path) {
    if (!outer().keeps_writes() || path == outer().path) return;
    const std::string parent = parent_of(path);
    if (parent != outer().path) rebind({.path = parent}, true, outer().executable);
  }

  bool executable_;
  std::vector<Region> regions_ = {{.path = "/"}};
  MountPlan plan_;
};

}  // namespace

MountPlan plan_mounts(std::vector<PathWish> wishes, bool executable) {
  std::ranges::sort(wishes, tree_order);

  Planner planner(executable);
  for (auto first = wishes.begin(); first != wishes.end();) {
    const auto last = std::find_if(first, wishes.end(),
                                   [&](const PathWish& wish) { return wish.path != first->path; });
    planner.add({first, last});
    first = last;
  }
  MountPlan plan = planner.take();
  if (plan.empty() || plan.front().path != "/") {
    plan.insert(plan.begin(), {.kind = Kind::kEmpty, .path = "/"});
  }
  return plan;
}

bool shows_host(const MountPlan& plan, const std::string& path) {
  const auto innermost = std::find_if(plan.rbegin(), plan.rend(), [&](const Mount& mount) {
    return mount.kind != Kind::kRebind && is_within(path, mount.path);
  });
  return innermost->kind == Kind::kHost || innermost->kind == Kind::kDiscard;
}

}  // namespace cordon::policy
