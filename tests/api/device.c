#include "support/gpu.h"

TEST(the_info_agrees_with_the_attributes)
{
    int version, value;
    OK(gpuc_driver_get_version(&version));
    MUST(version >= 12000);
    INFO(device, info, 0);
    MUST(*info.name && info.total_memory >= 512 * MIB && info.flags & GPUC_DEVICE_VMM);
    OK(gpuc_device_get_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &value));
    assert_int_equal(value, info.compute_major);
    OK(gpuc_device_get_attribute(0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &value));
    assert_int_equal(value, info.multiprocessors);
    OK(gpuc_device_get_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, &value));
    assert_int_equal(value, info.compute_mode);
    OK(gpuc_device_get_attribute(0, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, &value));
    assert_int_equal(value, !!(info.flags & GPUC_DEVICE_MPS));
    FAILS(NOT_SUPPORTED, "no device attribute 9999", gpuc_device_get_attribute(0, 9999, &value));
    FAILS(INVALID_ARGUMENT, "there is no device 63", gpuc_device_get_info(63, &info));
    FAILS(INVALID_ARGUMENT, "there is no device -1", gpuc_device_get_attribute(-1, 1, &value));
}

TEST(every_device_is_found_by_its_uuid_and_its_pci_id)
{
    int count, found;
    OK(gpuc_device_get_count(&count));
    for (int device = 0; device < count; device++) {
        INFO(device, info, device);
        OK(gpuc_device_find_uuid(info.uuid, &found));
        assert_int_equal(found, device);
        OK(gpuc_device_find_pci_id(info.pci_id, &found));
        assert_int_equal(found, device);
    }
    FAILS(NOT_FOUND, "GPU-ab000000-0000-0000-0000-000000000000", gpuc_device_find_uuid((uint8_t[16]){0xab}, &found));
    assert_int_equal(found, -1);
    FAILS(NOT_FOUND, "0000:FE:1F.0", gpuc_device_find_pci_id("0000:FE:1F.0", &found));
    FAILS(INVALID_ARGUMENT, "not a PCI id", gpuc_device_find_pci_id("the top slot", &found));
}
