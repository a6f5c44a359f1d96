#include <gtest/gtest.h>

#include <algorithm>

#include "watch/cursor.hpp"
#include "watch/layout.hpp"

namespace cordon::watch {
namespace {

using namespace std::chrono_literals;

const Target kFirst{"work", 7, 1, "a.test:443"};
const Target kSecond{"work", 7, 2, "b.test:443"};

class Keys : public testing::Test {
 protected:
  void show(const std::vector<Target>& targets, std::optional<int> row = 3) {
    cursor_.follow(targets);
    cursor_.shown(row, now_);
  }
  void rest(Clock::duration time = Cursor::kSettlingTime) {
    cursor_.keyboard_is_idle(now_ += time);
  }
  std::optional<Target> press() { return cursor_.press(now_); }

  Cursor cursor_;
  Clock::time_point now_ = Clock::now();
};

TEST_F(Keys, CountOnlyOnceTheQuestionHasStoodStill) {
  show({kFirst});
  rest(Cursor::kSettlingTime - 1ms);
  EXPECT_FALSE(press());
  rest();
  EXPECT_EQ(press(), kFirst);
}

TEST_F(Keys, MissAQuestionThatTookAnothersPlaceOrMovedOrLeftTheScreen) {
  show({kFirst, kSecond});
  rest();
  show({kSecond});
  EXPECT_FALSE(press());
  rest();
  show({kSecond}, 4);
  EXPECT_FALSE(press());
  show({kSecond}, std::nullopt);
  rest();
  EXPECT_FALSE(press());
}

TEST_F(Keys, StayWithTheirQuestionWhenAnotherComesFirst) {
  show({kSecond});
  show({kFirst, kSecond});
  rest();
  EXPECT_EQ(press(), kSecond);
}

TEST_F(Keys, ActOnceWhenHeldAndNotAtAllWhenReadLate) {
  show({kFirst, kSecond});
  rest();
  EXPECT_TRUE(press());
  show({kSecond});
  for (int repeat = 0; repeat < 100; ++repeat) {
    rest(30ms);
    EXPECT_FALSE(press());
  }
  now_ += 1h;
  EXPECT_FALSE(press());
}

TEST(Layout, FitsEverySizeAndKeepsTheTargetAndItsDomainInView) {
  Sandboxes boxes;
  for (const std::string name : {"a", "a-sandbox-with-a-rather-long-name"}) {
    Sandbox& box = boxes[name];
    box.command = std::string(300, 'c');
    for (std::uint64_t n = 1; n <= 30; ++n) {
      const std::string host = "github.com." + std::string(n * 6, 'x') + ".evil.test:443";
      box.questions.push_back({n, host, 1, 60s});
      box.traffic.push_back({host, "denied", "not-listed", n});
    }
  }
  const std::vector<Target> targets = targets_in(boxes);
  std::size_t turn = 0;
  for (const int rows : {0, 1, 6, 7, 15, 16, 50}) {
    for (int columns = 0; columns < 130; ++columns) {
      View view{.rows = rows, .columns = columns, .unicode = false};
      view.target = targets[(turn += 7) % targets.size()];
      const std::vector<Line> lines = lay_out(boxes, view);
      ASSERT_EQ(lines.size(), rows);
      std::string selected;
      for (const Line& line : lines) {
        std::string text;
        for (const Span& span : line.spans) text += span.text;
        ASSERT_LE(text.size(), columns);
        if (line.selected) selected = text;
      }
      const bool is_big_enough = rows >= 6 && columns >= 30;
      ASSERT_EQ(selected.find(".evil.test:443") != std::string::npos, is_big_enough)
          << rows << " by " << columns << ": " << selected;
    }
  }
}

}  // namespace
}  // namespace cordon::watch
