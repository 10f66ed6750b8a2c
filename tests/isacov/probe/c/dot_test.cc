#include <gtest/gtest.h>

#include <thread>

extern "C" int dot(const int *a, const int *b, int n);
static const int lanes[] = {1, 2, 3, 4};

TEST(Dot, Whole) { EXPECT_EQ(dot(lanes, lanes, 4), 30); }
TEST(Dot, Odd) { EXPECT_EQ(dot(lanes, lanes, 3), 14); }
TEST(Dot, Empty) { EXPECT_EQ(dot(lanes, lanes, 0), 0); }
TEST(Dot, Nothing) {}
TEST(Dot, InAThread) {
  std::thread([] { EXPECT_EQ(dot(lanes, lanes, 4), 30); }).join();
}
