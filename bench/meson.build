bench = executable('gpuc-bench', 'batch.c', 'calls.c', 'channel.c', 'copies.c', 'main.c', 'vmm.c', dependencies: raw_dep)

# Each benchmark checks its own results. The figures are not looked at.
test('runs', bench, args: ['event_record', 'batch_20', 'channel_8'], suite: 'bench', depends: test_needs, timeout: 120,
  is_parallel: not has_gpu)
