__device__ unsigned link_function(unsigned value)
{
    return value * value + 1;
}
