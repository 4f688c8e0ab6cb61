/* C++ kernels and variables, named in every way. Each kernel stores a number of its own. */
#include <cuda_fp16.h>
#include <stdint.h>
#include <type_traits>

enum class Mode { Slow, Fast };
template <typename T, int N = 3> struct Vec {
};

template <typename T> __global__ void of(int *out)
{
    *out = sizeof(T) + 10 * std::is_signed<T>::value + 100 * std::is_const<T>::value;
}
template __global__ void of<uint16_t>(int *);
template __global__ void of<int8_t>(int *);
template __global__ void of<unsigned>(int *);
template __global__ void of<const unsigned>(int *);
template __global__ void of<long>(int *);
template __global__ void of<unsigned long long>(int *);
template __global__ void of<const Vec<const half *>>(int *);

template <int N, typename T = float> __global__ void sized(int *out)
{
    *out = N;
}
template __global__ void sized<16>(int *);
template __global__ void sized<-2>(int *);
template __global__ void sized<7, int>(int *);
template __global__ void sized<7, char>(int *);

template <Mode mode, char letter> __global__ std::enable_if_t<(letter > 0)> tagged(int *out)
{
    *out = (int)mode + letter;
}
template __global__ void tagged<Mode::Fast, 'a'>(int *);

__global__ void over(int *out, const size_t *in)
{
    *out = 20;
}

__global__ void over(int *out, size_t *in)
{
    *out = 21;
}

static __device__ int local = 30;
template <typename T> __device__ int each = 31 + sizeof(T);

namespace lib
{
inline namespace v3
{
__constant__ int table = 32;
static __device__ int hidden = 33;
__global__ void step(int *out)
{
    *out = 40;
}
} // namespace v3
} // namespace lib

namespace
{
__device__ int nameless = 34;
__global__ void unnamed(int *out)
{
    *out = 41;
}
} // namespace

static __global__ void own(int *out, float more)
{
    *out = local++ + lib::hidden++ + nameless++ + each<int> ++ +lib::table + (int)more;
}

void keep_them()
{
    own<<<1, 1>>>(nullptr, 0);
    unnamed<<<1, 1>>>(nullptr);
}
