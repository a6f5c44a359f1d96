#include "cordon/carry/merge.hpp"

#include <gtest/gtest.h>

namespace cordon::carry {
namespace {

TEST(MergeEdits, KeepsEachEditToAKeyThatTheCallerLeftAlone) {
  const struct {
    const char* why;
    const char* base;
    const char* edited;
    const char* current;
    const char* merged;
  } cases[] = {
      {"both add", "a=1\n", "a=1\nb=1\n", "a=1\nc=1\n", "a=1\nc=1\nb=1\n"},
      {"the caller wins a conflict", "a=1\n", "a=2\n", "a=3\n", "a=3\n"},
      {"a removal inside lasts", "a=1\nb=1\n", "b=1\n", "a=1\nb=2\n", "b=2\n"},
      {"a removal outside applies", "a=1\n", "a=1\nb=1\n", "", "b=1\n"},
      {"but not to a value that was edited", "a=1\n", "a=2\n", "", "a=2\n"},
      {"spacing is no edit", "a=1\n",
       "\xEF\xBB\xBF"
       "a = 1\r\n\r\n",
       "a=1\nb=1\n", "a=1\nb=1\n"},
      {"sections keep keys apart", "[x]\na=1\n", "[x]\na=1\n[y]\na=2\n", "[x]\na=3\n",
       "[x]\na=3\n[y]\na=2\n"},
      {"a key without a section stays first", "", "a=1\n", "[x]\nb=1\n", "a=1\n[x]\nb=1\n"},
      {"a section may come twice", "", "[x]\nc=1\n", "[x]\na=1\n[y]\n[x]\nb=1\n",
       "[x]\na=1\n[y]\n[x]\nb=1\nc=1\n"},
      {"a key may have several values", "[x]\na=1\n", "[x]\na=1\na=2\n", "[x]\na=1\nb\n",
       "[x]\nb\na=1\na=2\n"},
      {"comments last", "a=1\n", "# why\na=1\n", "a=2\n", "a=2\n# why\n"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(merge_edits(c.base, c.edited, c.current), c.merged) << c.why;
}

TEST(MergeEdits, LeavesOtherKindsOfFileAlone) {
  for (const char* text : {"a: 1\n", "a: b=c\n", "{\"a\": \"b=c\"}\n", "<a b=\"c\"/>\n", "22\n",
                           "a = [\nb=1]\n", "[[index]]\nurl = 1\n", "a = b \\\nc = d\n"}) {
    EXPECT_EQ(merge_edits("", text, "a=1\n"), std::nullopt) << text;
    EXPECT_EQ(merge_edits("", "a=1\n", text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace cordon::carry
