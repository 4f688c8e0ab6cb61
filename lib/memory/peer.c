#include "base/desc.h"
#include "core/device.h"
#include "core/wait_idle.h"

#include <gpuc/peer.h>

gpuc_status gpuc_peer_get_info(int device, int peer, gpuc_peer_info *out)
{
    OUTPUT_INFO(gpuc_peer_info, out);
    TRY(gp_device_check(device));
    TRY(gp_device_check(peer));
    REQUIRE(device != peer, "a link joins two devices, and both are %d", device);
    int access, atomics, arrays, rank;
    TRY(CU(cuDeviceCanAccessPeer, &access, device, peer));
    TRY(CU(cuDeviceGetP2PAttribute, &atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device, peer));
    TRY(CU(cuDeviceGetP2PAttribute, &arrays, CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED, device, peer));
    TRY(CU(cuDeviceGetP2PAttribute, &rank, CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, device, peer));
    gpuc_peer_info info = {
        .flags = (access ? GPUC_PEER_ACCESS : 0) | (atomics ? GPUC_PEER_ATOMICS : 0) | (arrays ? GPUC_PEER_ARRAYS : 0),
        .performance_rank = rank,
    };
    WRITE_INFO(out, info);
    return GPUC_OK;
}

static gpuc_status set_peer(gpuc_context handle, gpuc_context peer_handle, bool enable)
{
    RESOLVE(context, context, handle);
    RESOLVE(context, peer, peer_handle);
    REQUIRE(context->device != peer->device, "peers are on two devices, and both contexts are on device %d",
            peer->device);
    TRY(gp_context_check(peer));
    IN_CONTEXT(context);
    if (!enable) {
        TRY(gp_context_wait_idle(context)); /* its work may need the peer's memory */
        CUresult result = RAW(cuCtxDisablePeerAccess, peer->native);
        return result == CUDA_ERROR_PEER_ACCESS_NOT_ENABLED ? GPUC_OK
                                                            : gp_driver_check(result, "cuCtxDisablePeerAccess");
    }
    TRY(gp_device_require_peer(context->device, peer->device));
    CUresult result = RAW(cuCtxEnablePeerAccess, peer->native, 0);
    return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? GPUC_OK
                                                            : gp_driver_check(result, "cuCtxEnablePeerAccess");
}

gpuc_status gpuc_context_enable_peer(gpuc_context context, gpuc_context peer)
{
    return set_peer(context, peer, true);
}

gpuc_status gpuc_context_disable_peer(gpuc_context context, gpuc_context peer)
{
    return set_peer(context, peer, false);
}
