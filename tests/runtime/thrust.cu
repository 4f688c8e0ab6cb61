/* Thrust, and through it CUB's algorithms for a whole device. Each runs with one block's worth, and with many. */
#include "cases.h"

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>
#include <vector>

static bool equals(const thrust::device_vector<unsigned> &got, const std::vector<unsigned> &wanted)
{
    std::vector<unsigned> values(got.size());
    thrust::copy(got.begin(), got.end(), values.begin());
    return values == wanted;
}

TEST(thrust_reduces_sorts_and_scans)
{
    for (size_t count : {100, 30000}) {
        std::vector<unsigned> host(count);
        unsigned state = 1;
        std::generate(host.begin(), host.end(), [&] { return state = state * 1664525 + 1013904223; });
        thrust::device_vector<unsigned> device(host.begin(), host.end());
        EQUAL(thrust::reduce(device.begin(), device.end()), std::accumulate(host.begin(), host.end(), 0U));
        thrust::sort(device.begin(), device.end());
        std::sort(host.begin(), host.end());
        MUST(equals(device, host));
        thrust::inclusive_scan(device.begin(), device.end(), device.begin());
        std::partial_sum(host.begin(), host.end(), host.begin());
        MUST(equals(device, host));
    }
}
