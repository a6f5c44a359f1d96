// The default filter lets the command become root of a user namespace of its own, as Chromium does.

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class NestedNamespace : public EachCaller {
 protected:
  /// Runs `script` with every capability of a nested namespace. Without a seccomp profile it gets a
  /// mount namespace too, so that the layers beneath are tested and not the filter.
  Result nested(const Args& flags, const std::string& profile, const std::string& script) {
    const Result result =
        cordon(Args{"run", "--seccomp", profile} + flags +
               Args{"--", "unshare", "--propagation=unchanged", profile == "none" ? "-Urm" : "-Ur",
                    "sh", "-c", "echo uid $(id -u); " + script});
    EXPECT_CONTAINS(result.out, "uid 0\n") << result;
    return result;
  }
};
LAB_FOR_EACH_CALLER(NestedNamespace);

TEST_P(NestedNamespace, CannotUncoverAHiddenPath) {
  write_file("private/key", "the secret\n");
  const std::string script =
      "umount private; umount -l private; mkdir -p /tmp/view; mount --bind . /tmp/view; "
      "mount --move private /tmp/view; cat private/key /tmp/view/private/key";
  for (const char* profile : {"chromium", "none"}) {
    EXPECT_CONTAINS(nested({}, profile, script).out, "the secret");
    EXPECT_LACKS(nested({"--hide", "private"}, profile, script).out, "the secret") << profile;
  }
}

TEST_P(NestedNamespace, CannotWriteAReadOnlyPath) {
  const std::string script =
      "mount -o remount,bind,rw kept; umount -l kept; echo changed > kept/file";
  for (const char* profile : {"chromium", "none"}) {
    write_file("kept/file", "original\n");
    nested({"--ro", "kept"}, profile, script);
    EXPECT_EQ(read_file("kept/file"), "original\n") << profile;
    nested({}, profile, script);
    EXPECT_EQ(read_file("kept/file"), "changed\n") << profile;
  }
}

TEST_P(NestedNamespace, CannotChangeTheLinkToTheGateway) {
  const std::string script = R"sh(
    link=$(ip -o link | sed -n 's/^[0-9]*: \([^:]*\)@.*/\1/p'); test -n "$link" || exit
    for change in "link set $link down" "link del $link" "addr add 10.9.0.77/24 dev $link" \
        "route add 10.9.0.0/24 dev $link"; do ip $change 2>&1 | grep -c 'not permitted'; done
    unshare -n ip link set lo up && echo own network
    curl -sS http://a.test/; curl -sS http://b.test/)sh";
  for (const char* profile : {"chromium", "none"}) {
    clear_logs();
    const Result result = nested({"--allow", "a.test"}, profile, script);
    EXPECT_EQ(result.out, "uid 0\n1\n1\n1\n1\nown network\nhello from a.test\n") << result;
    EXPECT_EQ(arrivals().size(), 1U);
  }
}

TEST_P(NestedNamespace, CannotGiveARootCallersFilesCapabilities) {
  write_file("program", "");
  // cap_setuid=ep, as setcap stores it.
  nested({}, "chromium", R"(/usr/bin/python3 -c 'import os, struct
os.setxattr("program", "security.capability", struct.pack("<5I", 0x2000001, 1 << 7, 0, 0, 0))')");
  // An ordinary user's hold only in that user's own namespaces, and are the control here.
  const Result stored =
      run({"/usr/bin/python3", "-c", "import os; print(os.listxattr('program'))"});
  EXPECT_EQ(contains(stored.out, "security.capability"), caller() == Caller::kUser) << stored;
}

}  // namespace
}  // namespace cordon::lab
