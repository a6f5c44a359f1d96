#pragma once

// The one header that an end-to-end test includes. world.hpp has what a test can do.
//
//     namespace cordon::lab {
//     namespace {
//
//     using Allowlist = EachCaller;
//     LAB_FOR_EACH_CALLER(Allowlist);
//
//     TEST_P(Allowlist, OnlyTheNamedHostIsReached) {
//       const Result allowed = sandboxed({"--allow", "a.test"}, "curl -sS https://a.test/");
//       EXPECT_EQ(allowed.out, "hello from a.test\n") << allowed;
//       clear_logs();
//       const Result blocked = sandboxed({"--allow", "a.test"}, "curl -sS https://b.test/");
//       EXPECT_CONTAINS(blocked.err, "blocked b.test");
//       EXPECT_TRUE(arrivals().empty());
//     }
//
// All tests are in one program, so a suite's name must be unique among tests/e2e/*_test.cpp.

#include <gtest/gtest.h>

#include "lab/world.hpp"

namespace cordon::lab {

/// An ordinary user is the caller. `using Suite = Lab;` then TEST_F.
class Lab : public testing::Test, public World {
 protected:
  explicit Lab(Caller caller = Caller::kUser) : World(caller) {}
};

/// Real root is the caller. `using Suite = RootLab;` then TEST_F.
class RootLab : public Lab {
 protected:
  RootLab() : Lab(Caller::kRoot) {}
  void SetUp() override {
    if (!have_root()) GTEST_SKIP() << "needs a suite started by root";
  }
};

/// Each test runs as Suite.Name/user and, in a suite started by root, as Suite.Name/root.
class EachCaller : public testing::WithParamInterface<Caller>, public Lab {
 protected:
  EachCaller() : Lab(GetParam()) {}
};

/// The same for a fixture of your own, whose constructor takes the Caller.
template <typename Fixture>
class EachCallerOf : public testing::WithParamInterface<Caller>, public Fixture {
 protected:
  EachCallerOf() : Fixture(GetParam()) {}
};

/// The callers that this suite can be.
std::vector<Caller> callers();
void PrintTo(Caller caller, std::ostream* stream);
testing::AssertionResult has_text(std::string_view text, std::string_view part, bool wanted);

}  // namespace cordon::lab

#define LAB_FOR_EACH_CALLER(Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::cordon::lab::callers()), \
                           testing::PrintToStringParamName())

/// These print the whole text when they fail.
#define EXPECT_CONTAINS(text, part) EXPECT_TRUE(::cordon::lab::has_text(text, part, true))
#define ASSERT_CONTAINS(text, part) ASSERT_TRUE(::cordon::lab::has_text(text, part, true))
#define EXPECT_LACKS(text, part) EXPECT_TRUE(::cordon::lab::has_text(text, part, false))
