// Each failure is provoked for real, and `cordon run` must give the remedy that doctor gives.
// tests/guest covers missing modules and Debian's switch.

#include <sys/socket.h>
#include <nlohmann/json.hpp>

#include "e2e/refusing.hpp"
#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

nlohmann::json check_named(const Result& doctor, const std::string& name) {
  const nlohmann::json document = nlohmann::json::parse(doctor.out);
  for (const nlohmann::json& check : document["checks"]) {
    if (check["name"] == name) return check;
  }
  return {{"status", "absent"}, {"remedy", ""}};
}

class Doctor : public EachCaller {
 protected:
  // Keeps the probes away from this machine's cgroups.
  void SetUp() override { as_admin("mount -t tmpfs none /sys/fs/cgroup"); }

  void as_admin(const std::string& script) { must(script, {.as = Caller::kRoot}); }

  /// A command that runs its arguments in a user namespace of its own, after `script`.
  static Args nested(const std::string& script) {
    return {"unshare", "--map-root-user", "sh", "-c", script + " && exec \"$@\"", "-"};
  }

  void expect_failure(const std::string& name, const std::string& remedy, const Args& around = {},
                      const Options& options = {}) {
    const Result doctor = run(around + Args{"cordon", "doctor", "--json"}, options);
    ASSERT_EQ(doctor.status, 1) << doctor;
    const nlohmann::json check = check_named(doctor, name);
    EXPECT_EQ(check["status"], "failed") << doctor;
    EXPECT_CONTAINS(check["remedy"].get<std::string>(), remedy);

    const Result launch = run(around + Args{"cordon", "run", "--", "touch", "ran"}, options);
    EXPECT_EQ(launch.status, 125) << launch;
    EXPECT_CONTAINS(launch.err, check["remedy"].get<std::string>());
    EXPECT_FALSE(exists("ran"));
  }
};
LAB_FOR_EACH_CALLER(Doctor);

TEST_P(Doctor, InsideASandboxItSaysSo) {
  const Result result = sandboxed({}, "cordon run -- true");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "this is one already");
}

TEST_P(Doctor, PassesWhereRunWorksAndNamesTheGaps) {
  const Result doctor = cordon({"doctor", "--json"});
  ASSERT_EQ(doctor.status, 0) << doctor;
  for (const char* name : {"user namespaces", "network namespaces", "veth", "mounts", "procfs",
                           "seccomp", "process limit"}) {
    EXPECT_EQ(check_named(doctor, name)["status"], "ok") << name << doctor;
  }
  EXPECT_EQ(check_named(doctor, "memory limit")["status"], "gap");

  const Result table = cordon({"doctor"});
  EXPECT_CONTAINS(table.out, "--limits best-effort");
  EXPECT_CONTAINS(table.out, "`cordon run` works here");
  EXPECT_LACKS(table.out, "\033");
  EXPECT_EQ(table.err, "");
  EXPECT_TRUE(list_dir().empty());
  EXPECT_TRUE(queries().empty());
  EXPECT_TRUE(survivors().empty());
}

TEST_P(Doctor, NamesTheSysctlThatForbidsANamespace) {
  EXPECT_EQ(run(nested("true") + Args{"cordon", "doctor"}).status, 0);
  expect_failure("user namespaces", "sysctl -w user.max_user_namespaces=",
                 nested("echo 0 >/proc/sys/user/max_user_namespaces"));
  expect_failure("network namespaces", "sysctl -w user.max_net_namespaces=",
                 nested("echo 0 >/proc/sys/user/max_net_namespaces"));
}

TEST_P(Doctor, NamesAMaskedProc) {
  as_admin("mount --bind /dev/null /proc/cmdline");
  expect_failure("procfs", "--security-opt systempaths=unconfined");
}

TEST_P(Doctor, NamesASeccompFilterAroundCordon) {
  const std::string remedy = "--security-opt seccomp=unconfined";
  expect_failure("network namespaces", remedy, {}, refusing(SYS_unshare, EPERM));
  expect_failure("mounts", remedy, {}, refusing(SYS_fsopen, ENOSYS));
  expect_failure("mounts", remedy, {}, refusing(SYS_pivot_root, EPERM));
}

// Stands in for Ubuntu's kernel: its sysctl, and the refusal of the first capability that is used.
TEST_P(Doctor, PrintsTheAppArmorProfileForThisBinary) {
  as_admin(
      "mount -t tmpfs none /proc/sys/kernel && "
      "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
  expect_failure("mounts", cordon_path() + "' doctor --apparmor-profile", {},
                 refusing(SYS_fsopen, EACCES));
}

TEST_P(Doctor, TwoBinariesGetAppArmorProfilesOfTheirOwn) {
  const std::string head = " doctor --apparmor-profile | grep -E '^(@|profile cordon-[0-9])'";
  must("cp " + cordon_path() + " 'a copy'; cp " + cordon_path() + " 'a*'");
  const auto first = lines_of(must("cordon" + head));
  const auto second = lines_of(must("./a\\ copy" + head));
  EXPECT_EQ(second.at(0), "@{cordon}=\"" + path("a copy") + "\"");
  EXPECT_NE(first.at(1), second.at(1));
  EXPECT_CONTAINS(sh("./a\\* doctor --apparmor-profile").err, "move cordon to a plainer path");
}

TEST_P(Doctor, AFilterThatRefusesAHostNameStopsNothing) {
  const std::string script =
      "uname -n; cat /etc/hostname; getent hosts $(uname -n) >/dev/null && echo 1";
  EXPECT_EQ(sandboxed({}, script).out, "cordon\ncordon\n1\n");
  EXPECT_EQ(sandboxed({}, script, refusing(SYS_sethostname, EPERM)).out, "lab\nlab\n1\n");
}

TEST_P(Doctor, NamesWhatAServiceHidesFromCordon) {
  EXPECT_CONTAINS(sandboxed({}, "true", refusing(SYS_openat2, ENOSYS)).err, "RestrictSUIDSGID=no");
  EXPECT_CONTAINS(sandboxed({}, "true", refusing(SYS_socket, EAFNOSUPPORT, {{0, AF_NETLINK}})).err,
                  "add AF_NETLINK");
}

TEST_P(Doctor, NamesAChroot) {
  as_admin(
      "mkdir /run/jail && cd /run/jail && mkdir usr proc && mount --rbind /usr usr && "
      "mount --rbind /proc proc && ln -s usr/bin usr/lib usr/lib64 .");
  const Result doctor =
      run({"unshare", "--map-root-user", "--root=/run/jail", cordon_path(), "doctor"});
  EXPECT_EQ(doctor.status, 1) << doctor;
  EXPECT_CONTAINS(doctor.out, "the kernel allows none in a chroot");
}

TEST_P(Doctor, MissingLandlockIsAGap) {
  const Result doctor = cordon({"doctor", "--json"}, refusing(SYS_landlock_create_ruleset, ENOSYS));
  ASSERT_EQ(doctor.status, 0) << doctor;
  EXPECT_EQ(check_named(doctor, "landlock")["status"], "gap");
  EXPECT_EQ(check_named(doctor, "sandbox")["status"], "gap");
}

TEST_P(Doctor, FailsWhenOnlyTheWholeSandboxDoes) {
  write_etc("cordon/ceiling.json", "{");
  const Result doctor = cordon({"doctor"});
  EXPECT_EQ(doctor.status, 1) << doctor;
  EXPECT_CONTAINS(doctor.out, "/etc/cordon/ceiling.json");
}

}  // namespace
}  // namespace cordon::lab
