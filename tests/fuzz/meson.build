instrumented = static_library('gpuc_fuzzed', sources, signatures,
  include_directories: [public_include, private_include, third_party_include],
  c_args: cuda_args + ['-fno-strict-aliasing', '-fsanitize=fuzzer-no-link'],
  build_by_default: false,
)

seeds = []
foreach name : ['vector_add.ptx', 'vector_add.cubin', 'vector_add.fatbin']
  seeds += image_named[name].full_path()
endforeach

foreach name, options : {
  'image': ['-runs=100000', '-seed_inputs=' + ','.join(seeds)],
  'descriptor': ['-runs=20000', '-max_len=256'],
  'message': ['-runs=20000', '-max_len=512', '-len_control=0'],
  'channel': ['-runs=3000', '-max_len=256', '-len_control=0'],
}
  fuzzer = executable('fuzz-' + name, name + '.c', 'fixture.c', c_args: cuda_args + ['-fsanitize=fuzzer-no-link'],
    include_directories: [public_include, private_include], link_with: instrumented, link_args: '-fsanitize=fuzzer',
    dependencies: system_deps)
  test(name, fuzzer, args: ['-seed=1', options], suite: 'fuzz', env: on_sim, timeout: 1200,
    depends: [sim_built, image_named['vector_add.ptx'], image_named['vector_add.cubin'], image_named['vector_add.fatbin']])
endforeach
