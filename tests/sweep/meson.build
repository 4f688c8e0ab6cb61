tried = custom_target(input: public_headers, output: ['tried.h', 'tried.c'],
  command: [find_program('generate.py'), '@OUTPUT@', '@INPUT@'])

wrapped = []
foreach name : ['calloc', 'mmap64', 'open_memstream', 'pthread_create']
  wrapped += '-Wl,--wrap=' + name
endforeach

sweep = executable('api-sweep', tried, 'drivers.c', 'faults.c', 'misuse.c', 'streams.c', 'visit.c',
  'scenarios/compute.c', 'scenarios/core.c', 'scenarios/interop.c', 'scenarios/memory.c', 'scenarios/native.c',
  'scenarios/sharing.c',
  objects: libgpuc.extract_all_objects(recursive: false), link_args: inlining + wrapped,
  dependencies: [harness_dep, lz4, zstd])

foreach name, test : {
  'sweep': 'the_sweep_reaches_every_public_function',
  'misuse': 'every_function_refuses_every_wrong_argument',
  'drivers': 'other_drivers_lack_only_their_own_features',
  'in_batch': 'every_stream_call_is_recorded_or_submits_the_batch',
  'in_capture': 'every_stream_call_is_captured_or_refused_with_the_capture_intact',
  'second_handle': 'every_stream_call_keeps_its_order_through_a_second_handle',
  'beside_batch': 'no_stream_call_cuts_another_streams_batch_without_need',
  'parked': 'a_stream_call_blocks_only_if_its_comment_says_so',
  'call_once': 'each_driver_call_fails_once',
  'call_for_good': 'driver_calls_fail_from_each_one_on',
  'allocation_once': 'each_host_allocation_fails_once',
  'allocation_for_good': 'host_allocations_fail_from_each_one_on',
}
  test(name, sweep, args: test, suite: 'faults', depends: test_needs, timeout: 240, env: on_sim, priority: 1)
endforeach
