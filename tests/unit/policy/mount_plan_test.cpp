#include "cordon/policy/mount_plan.hpp"

#include <gtest/gtest.h>

#include <span>

namespace cordon::policy {
namespace {

using enum PathWish::Want;

/// "host:/w rebind-ro:/w/a", without the root.
std::string summary(const MountPlan& plan) {
  constexpr const char* kKinds[] = {"host",  "discard",   "rebind", "private",
                                    "empty", "directory", "blank",  "unreadable",
                                    "link",  "proc",      "pts"};
  std::string text;
  for (const Mount& mount : std::span(plan).subspan(1)) {
    text += std::string(text.empty() ? "" : " ") + kKinds[static_cast<int>(mount.kind)] +
            (mount.writable ? "+w:" : ":") + mount.path;
  }
  return text;
}

TEST(MountPlan, Precedence) {
  const struct {
    const char* why;
    std::vector<PathWish> wishes;
    const char* want;
  } cases[] = {
      {"parents come first, whatever sorts between",
       {{kWrite, "/a/b"}, {kRead, "/a-b"}, {kRead, "/a"}},
       "host:/a host+w:/a/b host:/a-b"},
      {"read-only beats writable on one path", {{kWrite, "/a"}, {kRead, "/a"}}, "host:/a"},
      {"a hide beats a grant of the same path", {{kWrite, "/a"}, {kHide, "/a"}}, ""},
      {"a more specific grant beats a hide",
       {{kRead, "/a"}, {kHide, "/a/b"}, {kWrite, "/a/b/c"}},
       "host:/a empty:/a/b host+w:/a/b/c"},
      {"a default doesn't", {{kHide, "/a"}, {kShow, "/a/bin"}}, ""},
      {"hiding a private directory keeps it",
       {{kHide, "/h"}, {kPrivate, "/h"}, {kShow, "/h/bin"}},
       "private+w:/h host:/h/bin"},
      {"a secret is hidden beneath a grant",
       {{kRead, "/h"}, {kSecret, "/h/.ssh"}},
       "host:/h empty:/h/.ssh"},
      {"unless it is named", {{kRead, "/h"}, {kSecret, "/h/.ssh"}, {kRead, "/h/.ssh"}}, "host:/h"},
      {"ancestors are pinned",
       {{kWrite, "/w"}, {kProtect, "/w/a/b/c"}},
       "host+w:/w rebind+w:/w/a rebind+w:/w/a/b rebind:/w/a/b/c"},
      {"protection shows nothing new", {{kProtect, "/w/a"}}, ""},
      {"discarded writes need no protection",
       {{kDiscard, "/w"}, {kProtect, "/w/a"}},
       "discard+w:/w"},
      {"a default doesn't narrow a grant", {{kWrite, "/w"}, {kShow, "/w/bin"}}, "host+w:/w"},
      {"no link is made in the host's trees",
       {{kWrite, "/w"}, {kLink, "/w/l"}, {kLink, "/l"}},
       "link:/l host+w:/w"},
  };
  for (const auto& c : cases) EXPECT_EQ(summary(plan_mounts(c.wishes)), c.want) << c.why;
}

TEST(MountPlan, NothingIsBothWritableAndExecutableUnderExec) {
  const MountPlan plan = plan_mounts({{kWrite, "/w"},
                                      {kExecute, "/w/lib"},
                                      {kExecute, "/w/bin/x", false},
                                      {kPrivate, "/tmp"},
                                      {kExecute, "/tmp/x", false}},
                                     false);
  EXPECT_EQ(summary(plan), "private+w:/tmp host+w:/w rebind+w:/w/bin rebind:/w/bin/x");
  for (const Mount& mount : plan) EXPECT_FALSE(mount.writable && mount.executable) << mount.path;
}

}  // namespace
}  // namespace cordon::policy
