#include "base/cgroup.h"

#include "support/files.h"

#include <math.h>

// `files` are pairs of a path below sys/fs/cgroup and its text.
static const char *mock_root(Scope *scope, const char *groups, const char *const *files) {
    const char *root = temporary_folder(scope);
    write_text(scope, root, "proc/self/cgroup", groups);
    for (; *files; files += 2)
        write_text(scope, root, text_format(scope, "sys/fs/cgroup/%s", files[0]), files[1]);
    return root;
}

static void the_tightest_group_on_the_way_up_decides(void **state) {
    static const struct {
        const char *groups, *files[13];
        double memory, processors;
    } ROWS[] = {
        {"0::/a/b\n",
         {"a/b/memory.max", "900\n", "a/memory.max", "700\n", "a/c/memory.max", "5\n",
          "a/b/cpu.max", "150000 100000\n", "a/cpu.max", "max 100000\n"},
         700,
         1.5},
        {"0::/a\n", {"a/memory.max", "max\n", "a/cpu.max", "max 100000\n"}, INFINITY, INFINITY},
        {"0::/\n", {"memory.max", "800\n", "cpu.max", "50000 100000\n"}, 800, 0.5},
        {"5:cpuset:/c\n4:memory:/m\n3:cpu,cpuacct:/j:k\n0::/\n",
         {"memory/m/memory.limit_in_bytes", "600\n", "cpu/cpu.cfs_quota_us", "-1\n",
          "cpu/j:k/cpu.cfs_quota_us", "300000\n", "cpu/j:k/cpu.cfs_period_us", "100000\n",
          "cpu/c/cpu.cfs_quota_us", "1\n", "cpu/c/cpu.cfs_period_us", "100000\n"},
         600,
         3},
        {"4:memory:/docker/only-on-the-host\n",
         {"memory/memory.limit_in_bytes", "400\n"},
         400,
         INFINITY},
        {"no such line\n", {NULL}, INFINITY, INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *root = mock_root(*state, ROWS[i].groups, ROWS[i].files);
        require(cgroup_memory(root) == ROWS[i].memory);
        require(cgroup_processors(root) == ROWS[i].processors);
    }
    require(isinf(cgroup_memory(temporary_folder(*state))));
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(the_tightest_group_on_the_way_up_decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
